"""From scores to results: the best shots, "this, then that", filters on counts, and what to mark next."""

import operator
import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from jaxdet.boxes import typed_class
from jaxdet.errors import JaxdetError
from jaxdet.index.catalogue import Catalogue, Rows
from jaxdet.index.labels import NEGATIVE, POSITIVE, UNLABELLED

Scores = Float[np.ndarray, " shots"]
"""Minus infinity rules a shot out."""

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt, "=": operator.eq}
_CONDITION = re.compile(r"([^<>=]+)(?:(>=|<=|>|<|=)=?\s*(\d{1,9}))?")


def best_rows(scores: Scores, top: int | None = None) -> Rows:
    """Best first, and in the index's own order among equals."""
    least = -np.inf if top is None or top >= len(scores) else np.partition(scores, -top)[-top]
    rows = np.flatnonzero((scores >= least) & (scores > -np.inf))
    return rows[np.argsort(-scores[rows], kind="stable")][:top]


def meets(
    conditions: Iterable[str], classes: Sequence[str], counts: UInt8[np.ndarray, "shots classes"]
) -> tuple[Bool[np.ndarray, " shots"], list[int]]:
    """The shots that meet all of, say, `person>=2`, `dog` and `car=0`; and the classes that were named."""
    keys, mask, named = [typed_class(name) for name in classes], np.ones(len(counts), bool), []
    for condition in (part.strip() for given in conditions for part in given.split(",") if part.strip()):
        if not (found := _CONDITION.fullmatch(condition)):
            raise JaxdetError(f"cannot read the filter {condition!r}; write it like dog, person>=2 or car=0")
        if (name := typed_class(found[1])) not in keys:
            near = get_close_matches(name, keys, cutoff=0.6) or keys
            raise JaxdetError(f"the detector has no class {found[1].strip()!r}; it has {', '.join(near)}")
        named.append(keys.index(name))
        mask &= _COMPARISONS[found[2] or ">="](counts[:, named[-1]], int(found[3] or 1))
    return mask, named


def follow(
    first: Scores, second: Scores, shots: Catalogue, within: float, allowed: Bool[np.ndarray, " shots"] | np.bool_
) -> tuple[Scores, Int[np.ndarray, " shots"]]:
    """Pair each allowed shot with the best for `second` that starts at most `within` seconds after it, in its file.

    A pair is as good as its worse half, in standard deviations. Each later shot keeps its best pair only.
    """
    first, second = ((scores - scores.mean()) / (scores.std() + 1e-9) for scores in (first, second))
    # Files are laid on one clock, too far apart for a pair to span two.
    longest = shots.end.max() + 1
    clock = np.cumsum(np.diff(shots.file, prepend=-1) != 0) * 3 * longest
    low = np.arange(1, len(shots) + 1)
    high = np.searchsorted(clock + shots.start, clock + shots.end + min(within, longest), "right")
    later = _range_argmax(second, low, high)
    scores = np.where((high > low) & allowed, np.minimum(first, second[later]), -np.inf)
    by_merit = np.lexsort((-first, -scores))
    kept = np.zeros(len(shots), bool)
    kept[by_merit[np.unique(later[by_merit], return_index=True)[1]]] = True
    return np.where(kept, scores, -np.inf), later


def _range_argmax(values: np.ndarray, low: Rows, high: Rows) -> Rows:
    """For each `[low, high)`, by windows that double, so that a wide range costs little more than a narrow one."""

    def better(a: Rows, b: Rows) -> Rows:
        return np.where(values[b] > values[a], b, a)

    found, best, width = np.zeros(len(low), int), np.arange(len(values)), 1
    while (fits := high - low >= width).any():
        found[fits] = better(best[low[fits]], best[high[fits] - width])
        best, width = better(best[:-width], best[width:]), 2 * width
    return found


def worth_marking(scores: Scores, verdicts: np.ndarray, video: np.ndarray, count: int) -> Rows:
    """Unlabelled shots nearest to the line between right and wrong, from as many videos as possible."""
    order = best_rows(scores)
    known = verdicts[order]
    open_ranks = np.flatnonzero(known == UNLABELLED)
    right, wrong = np.flatnonzero(known == POSITIVE), np.flatnonzero(known == NEGATIVE)
    # The line has as many marks above it as are right. With nothing wrong below it yet, look twice as deep.
    line = np.sort(np.concatenate([right, wrong]))[len(right) - 1] + 1 if len(right) else 0
    below = wrong[wrong >= line]
    target = np.sqrt((line + 1) * (below[0] if len(below) else 4 * line)) if line else 0
    away = np.abs(np.log((open_ranks + 1) / (target + 1)))
    nearest = order[open_ranks[np.argsort(away, kind="stable")[: 50 * count]]]
    fresh = np.zeros(len(nearest), bool)
    fresh[np.unique(video[nearest], return_index=True)[1]] = True
    return nearest[np.argsort(~fresh, kind="stable")[:count]]
