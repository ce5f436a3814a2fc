"""Progress bars for long work, drawn only on a terminal."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

T = TypeVar("T")


@cache
def _display() -> Progress:
    return Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Iterate over `items` under a bar. Bars may nest."""
    display = _display()
    if not display.console.is_terminal:
        yield from items
        return
    task = display.add_task(escape(description), total=None)
    display.start()
    try:
        yield from display.track(items, total=total, task_id=task)
    finally:
        display.remove_task(task)
        if not display.tasks:
            display.stop()
