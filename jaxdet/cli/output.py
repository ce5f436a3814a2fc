"""What commands print. Names come from users' files, so control characters are shown and not obeyed."""

import sys


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def say(line: str) -> None:
    print(printable(line))


def complain(line: str) -> None:
    print(f"jaxdet: {printable(line)}", file=sys.stderr)
