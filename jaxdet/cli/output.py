"""What commands print. Names come from users' files, so control characters are shown and not obeyed."""

import logging
import sys
from functools import cache


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def say(line: str) -> None:
    print(printable(line))


def complain(line: str) -> None:
    print(f"jaxdet: {printable(line)}", file=sys.stderr)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(f"warning: {record.getMessage()}")


@cache
def show_warnings() -> None:
    logging.getLogger("jaxdet").addHandler(_Warnings(logging.WARNING))
