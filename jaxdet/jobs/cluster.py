"""Running a job's files on a Ray cluster."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from jaxdet.errors import JaxdetError

Task = TypeVar("Task")
Result = TypeVar("Result")

_RETRIES = 3
_MOST_CORES_A_WORKER = 4  # JAX gains little from more, and each worker holds its own models.


def on_cluster(address: str, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result | None]:
    """`function` of each task, in order, or None where it killed every worker that tried it.

    A task whose worker dies is run again, so `function` must be safe to repeat. Workers outlive their tasks, and
    with them whatever models `function` has cached.
    """
    ray = _connected(address)
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    gpus = sum(node.get("GPU", 0) for node in nodes)
    cores = 1 if gpus else int(max(1, min(_MOST_CORES_A_WORKER, min((n["CPU"] for n in nodes), default=1) // 2)))
    workers = max(1, int(gpus or sum(node["CPU"] // cores for node in nodes)))
    remote = ray.remote(num_cpus=cores, num_gpus=int(gpus > 0), max_calls=0, max_retries=_RETRIES)(_call)

    def result(pending: Any) -> Result | None:
        try:
            return ray.get(pending)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError):
            return None

    running: deque[Any] = deque()
    try:
        for task in tasks:
            running.append(remote.remote(function, task))
            # Enough are under way that one long video does not idle the rest, and few enough to hold their results.
            if len(running) > 4 * workers:
                yield result(running.popleft())
        while running:
            yield result(running.popleft())
    finally:
        for pending in running:
            ray.cancel(pending)


def _call(function: Callable[[Task], Result], task: Task) -> Result:
    return function(task)


def _connected(address: str) -> Any:
    if address == "local":
        # To Ray this means a new cluster, which would listen on every interface.
        raise JaxdetError("--ray joins a running cluster: start one with `ray start --head`, and give --ray auto")
    try:
        import ray
    except ImportError as error:
        raise JaxdetError("--ray needs Ray: install jaxdet with its `ray` extra") from error
    if not ray.is_initialized():
        try:
            ray.init(address, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise JaxdetError(f"--ray {address}: no cluster answers there; `ray start --head` starts one") from error
    return ray
