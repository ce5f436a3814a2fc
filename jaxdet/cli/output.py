"""What commands print. Names come from users' files, so control characters are shown and not obeyed."""

import logging
import sys
import warnings


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def say(line: str) -> None:
    print(printable(line))


def complain(line: str) -> None:
    print(f"jaxdet: {printable(line)}", file=sys.stderr)


class _Warnings(logging.Handler):
    """Each warning once, although a video may be read several times."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.seen:
            self.seen.add(message)
            complain(f"warning: {message}")


def show_warnings() -> None:
    logging.getLogger("jaxdet").handlers = [_Warnings()]
    # Pillow remarks on odd tags and large images, which our own messages cover.
    warnings.filterwarnings("ignore", module="PIL")
