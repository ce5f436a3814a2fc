"""Times jaxdet beside its peers, on the same input, after checking that their outputs agree."""

import atexit
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jax

PASSES = 5
PASS_SECONDS = 0.3
THREAD_POOL_REST_SECONDS = 0.1


@dataclass(frozen=True)
class Contender:
    """One implementation at one setting. Of those that share a name, the fastest is reported."""

    name: str
    setting: str
    run: Callable[[], Any]
    """Does the work once, and returns only when its device has finished."""
    items: int = 1
    """Crops, frames or whatever else one call handles. Times are for one item."""


@dataclass(frozen=True)
class Race:
    ours: Contender
    peers: Iterable[Contender]
    check: Callable[[Any, Any], None]
    """Raises unless our output and a peer's agree."""
    notes: dict[str, Any] = field(default_factory=dict)
    """Copied into every row."""


def scratch_folder() -> Path:
    folder = TemporaryDirectory()
    atexit.register(folder.cleanup)
    return Path(folder.name)


def timed(contender: Contender) -> tuple[Any, float]:
    start = time.perf_counter()
    output = jax.block_until_ready(contender.run())
    return output, time.perf_counter() - start


def one_pass(contender: Contender) -> float:
    # The previous contender's threads spin for a while after their last job.
    time.sleep(THREAD_POOL_REST_SECONDS)
    times = [timed(contender)[1]]
    while sum(times) < PASS_SECONDS:
        times.append(timed(contender)[1])
    return statistics.median(times) / contender.items


def measure(name: str, race: Race) -> Iterator[dict[str, Any]]:
    """One row a peer. First calls, which compile, are reported apart. Passes alternate, so that drift hits all."""
    expected, first_call = timed(race.ours)
    trials: dict[str, list[tuple[float, float, Contender]]] = {}
    for peer in race.peers:
        output, peer_first_call = timed(peer)
        race.check(expected, output)
        trials.setdefault(peer.name, []).append((one_pass(peer), peer_first_call, peer))
    best = [min(settings, key=lambda trial: trial[0]) for settings in trials.values()]
    finalists = [race.ours, *(peer for _, _, peer in best)]
    passes = [[one_pass(contender) for contender in finalists] for _ in range(PASSES)]
    seconds, *peer_seconds = map(statistics.median, zip(*passes, strict=True))
    for (_, peer_first_call, peer), theirs in zip(best, peer_seconds, strict=True):
        yield {
            "name": name,
            "seconds": seconds,
            "setting": race.ours.setting,
            "first_call_seconds": first_call,
            "peer": peer.name,
            "peer_seconds": theirs,
            "peer_setting": peer.setting,
            "peer_first_call_seconds": peer_first_call,
            "speed": theirs / seconds,
            "device": jax.devices()[0].device_kind,
            **race.notes,
        }
