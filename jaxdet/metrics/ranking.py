"""Average precision of rankings: exact, and inferred from sampled judgments as in TRECVID."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

_EPSILON = 1e-5


class Judgment(NamedTuple):
    relevance: int
    """Above 0 for relevant, 0 for not, below 0 for pooled but not judged."""
    stratum: str = ""


def average_precision(hits: Bool[np.ndarray, " ranks"], relevant: int | None = None) -> float:
    """The mean, over all relevant items, of the precision at each one's rank (Ueki and Kobayashi 2017, eq. 3).

    `relevant` also counts those that the ranking leaves out. With none, the result is 0.
    """
    ranks = np.flatnonzero(hits) + 1
    return float((np.arange(1, len(ranks) + 1) / ranks).sum() / max(len(ranks) if relevant is None else relevant, 1))


def trec_order(scores: Mapping[str, float]) -> list[str]:
    """Best first. Ties go by name, descending, as in NIST's tools."""
    return sorted(scores, key=lambda name: (scores[name], name), reverse=True)


def inferred_average_precision(ranked: list[str], judgments: Mapping[str, Judgment], depth: int) -> float:
    """Extended inferred AP (Yilmaz, Kanoulas and Aslam 2008) of the first `depth` items, as NIST computes it.

    Each stratum of the pool was judged at its own rate, and its judged items stand for the rest.
    """
    strata = {name: column for column, name in enumerate({judgment.stratum for judgment in judgments.values()})}

    def tally(names: list[str]) -> np.ndarray:
        """Pooled, judged and relevant, by item and stratum."""
        counts = np.zeros((3, len(names), len(strata)))
        for row, name in enumerate(names):
            if found := judgments.get(name):
                counts[:, row, strata[found.stratum]] = 1, found.relevance >= 0, found.relevance > 0
        return counts

    size, sampled, found = tally(list(judgments)).sum(1)
    stands_for = size / np.maximum(sampled, 1)
    counts = tally(ranked[:depth])
    pooled, judged, relevant = counts.cumsum(1) - counts
    above = (pooled * (relevant + _EPSILON) / (judged + 3 * _EPSILON)).sum(1)
    precision = (1 + above) / np.arange(1, len(above) + 1)
    # A ranking cut at `depth` cannot find more than that many.
    findable = min(found @ stands_for, depth)
    return float(precision @ counts[2] @ stands_for / findable) if findable else 0.0
