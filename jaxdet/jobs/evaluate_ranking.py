"""Scoring a ranking against labels or TREC judgments."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from jaxdet.errors import JaxdetError
from jaxdet.formats.labels import concept_key, plain_name, read_labels
from jaxdet.formats.rankings import Ranked, has_concepts, is_run, read_qrels, read_ranking, read_run
from jaxdet.index.labels import Label, concepts_of
from jaxdet.metrics.ranking import average_precision, inferred_average_precision


@dataclass(frozen=True)
class RankingScores:
    map: float
    """The mean of `ap`, in percent."""
    ap: dict[str, float]
    protocol: str


def is_ranking(path: Path) -> bool:
    return is_run(path) or has_concepts(path)


def evaluate_ranking(ranking: Path | str, truth: Path | str, depth: int = 1000) -> RankingScores:
    """Average precision for each concept, in percent.

    Args:
        ranking: What `rank` wrote, or any TREC run.
        truth: A label file, or TREC judgments. Those with strata give extended inferred AP.
        depth: Where extended inferred AP cuts the ranking.
    """
    ranking, truth = Path(ranking), Path(truth)
    if depth < 1:
        raise JaxdetError(f"--depth must be at least 1, not {depth}")
    if has_concepts(truth):
        ap, protocol = _against_labels(read_ranking(ranking), read_labels(truth)), "AP over the labelled files"
    elif is_run(ranking):
        ap, protocol = _against_judgments(ranking, truth, depth)
    else:
        raise JaxdetError(f"{truth}: a CSV ranking is scored against labels with the columns file, concept, label")
    if not ap:
        raise JaxdetError(f"{ranking} ranks nothing that {truth} has an answer for")
    return RankingScores(100 * fmean(ap.values()), {name: 100 * value for name, value in ap.items()}, protocol)


def _against_judgments(ranking: Path, truth: Path, depth: int) -> tuple[dict[str, float], str]:
    run, qrels = read_run(ranking), read_qrels(truth)
    topics = {topic: judged for topic, judged in qrels.items() if topic in run}
    if any(judgment.stratum for judged in topics.values() for judgment in judged.values()):
        ap = {topic: inferred_average_precision(run[topic], judged, depth) for topic, judged in topics.items()}
        return ap, f"extended inferred AP at depth {depth}, as NIST's sample_eval"
    ap = {}
    for topic, judged in topics.items():
        relevant = {item for item, judgment in judged.items() if judgment.relevance > 0}
        ap[topic] = average_precision(np.array([item in relevant for item in run[topic]]), len(relevant))
    return ap, "AP, as trec_eval"


def _against_labels(rows: list[Ranked], labels: list[Label]) -> dict[str, float]:
    listed = {plain_name(label.file) for label in labels if not label.mark}
    names = {file: plain_name(file) for file in {row.file for row in rows}}
    ranked, labelled = defaultdict(list), defaultdict[str, dict[str, list[Label]]](dict)
    for row in rows:
        ranked[concept_key(row.concept)].append(row)
    for label in sorted(labels, key=lambda label: label.span[1] - label.span[0]):
        labelled[label.concept].setdefault(plain_name(label.file), []).append(label)
    ap, judged_any = {}, False
    for concept in concepts_of(labels):
        own = labelled[concept]
        # A labelled file or span counts once, at its best rank.
        verdicts: dict[object, str] = {}
        for row in ranked[concept_key(concept)]:
            file = names[row.file]
            if found := next((label for label in own.get(file, ()) if _overlaps(label, row)), None):
                verdicts[found] = found.label
            elif file in listed:
                verdicts[file, row.start if file in own else None] = "negative"
        judged_any |= bool(verdicts)
        if relevant := sum(label.label == "positive" for group in own.values() for label in group):
            hits = np.array([verdict == "positive" for verdict in verdicts.values() if verdict != "skip"])
            ap[concept] = average_precision(hits, relevant)
    return ap if judged_any else {}


def _overlaps(label: Label, row: Ranked) -> bool:
    start, end = label.span
    return row.start == start or (row.start < end and start < row.end)
