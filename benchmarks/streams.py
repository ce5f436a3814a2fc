"""PyTorch on batches side by side, each with its share of the cores. jaxdet does that, and it helps PyTorch too."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch

from jaxdet.hardware import on_cpu

_CORES = torch.get_num_threads()
STREAMS = (1, 2) if on_cpu() and _CORES > 1 else (1,)


@cache
def _pool(streams: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(streams, initializer=_use_cores, initargs=(_CORES // streams,))


def _use_cores(count: int) -> None:
    # A thread's first question sets its count from the global one, and must not come later.
    torch.get_num_threads()
    torch.set_num_threads(count)


def in_streams(function: Callable[[Any], Any], batches: Iterable[Any], streams: int) -> Iterator[Any]:
    return (map if streams == 1 else _pool(streams).map)(torch.no_grad()(function), batches)
