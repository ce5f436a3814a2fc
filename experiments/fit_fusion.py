"""Fit the weights of `jaxdet/adapt/fusion.py`, and check them and the method's constants by leaving one video out.

    python experiments/fit_fusion.py DATA/videos --out out/adaptation [--constants]

It shares its output folder with `adaptation_table.py`. Expect held-out gains within a point of the fitted ones.
"""

import time
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np
import tyro
from pairs import Pair, group_means, kept_in, markdown, read_pairs
from sklearn.linear_model import LogisticRegression

from jaxdet import Detections
from jaxdet.adapt import bridging, evidence, linking, sightings, tubelets
from jaxdet.adapt.fusion import WEIGHTS, Weights
from jaxdet.adapt.pipeline import Findings, class_evidence, conclude, consult_student, observe
from jaxdet.adapt.settings import AdaptSettings
from jaxdet.metrics.detection import ap50, match_detections

CONSTANTS = {
    sightings: ("EVEN_DEPTH", "STUDENT_ALONE", "STUDENT_PULL"),
    linking: ("PATIENCE_SECONDS", "LEAST_OVERLAP"),
    bridging: ("LONGEST_GAP_SECONDS", "JOIN_BAR", "LOOK_COST"),
    tubelets: ("CENTRE_STEPS", "SIDES_STEPS", "EXTENSION_SECONDS"),
    evidence: ("NEAR_SECONDS",),
}
Examples = tuple[np.ndarray, np.ndarray]


def kept_findings(pair: Pair, out: Path) -> tuple[Findings, float]:
    """What the default method reads from a video, and the seconds that the whole method takes."""

    def read() -> tuple[Findings, float]:
        start = time.perf_counter()
        observed = observe(pair.footage, pair.boxes, np.arange(pair.footage.frame_count))
        findings = consult_student(
            pair.footage, observed, AdaptSettings().student_steps, np.random.default_rng(0), dict
        )
        conclude(findings)
        return findings._replace(student=None), time.perf_counter() - start

    return kept_in(out / f"{pair.name} findings.pickle", read)


def labelled(findings: Findings, truth: Detections) -> tuple[Examples, Examples]:
    """The evidence and the outcome of each tubelet box, without and with the student."""

    def examples(seen: Findings, terms: Sequence[str]) -> Examples:
        weighed = class_evidence(seen, int(seen.seen.class_id[0]))
        outcome = match_detections(weighed, truth)
        return np.stack([weighed.extra[name] for name in terms if name != "bias"], 1)[outcome >= 0], outcome[
            outcome >= 0
        ]

    return examples(findings._replace(trust={}), list(WEIGHTS.alone)), examples(findings, list(WEIGHTS.with_student))


def fit(of_pairs: Sequence[tuple[Examples, Examples]]) -> Weights:
    def regress(examples: Sequence[Examples], terms: Sequence[str]) -> dict[str, float]:
        # Every pair weighs the same, however long its video.
        weight = np.concatenate([np.full(len(right), 1000 / right.sum()) for _, right in examples])
        model = LogisticRegression(C=0.3, solver="newton-cholesky")
        model.fit(*map(np.concatenate, zip(*examples, strict=True)), sample_weight=weight)
        return dict(zip(terms, np.r_[model.intercept_, model.coef_[0]].round(2).tolist(), strict=True))

    return Weights(*map(regress, zip(*of_pairs, strict=True), WEIGHTS))


def held_out_weights(pairs: Sequence[Pair], findings: Sequence[Findings]) -> tuple[dict[str, Weights], Weights]:
    """For each video, the weights fitted to all the others; and those fitted to all."""
    examples = [labelled(seen, pair.truth) for pair, seen in zip(pairs, findings, strict=True)]
    others = {
        video: fit([each for each, pair in zip(examples, pairs, strict=True) if pair.video != video])
        for video in {pair.video for pair in pairs}
    }
    return others, fit(examples)


def main(data: tyro.conf.Positional[Path], out: Path, constants: bool = False) -> None:
    pairs = read_pairs(data)
    findings = [kept_findings(pair, out)[0] for pair in pairs]
    others, overall = held_out_weights(pairs, findings)
    print(overall)
    before, videos = (
        np.array([ap50(pair.boxes, pair.truth) for pair in pairs]),
        np.array([pair.video for pair in pairs]),
    )

    def gains() -> np.ndarray:
        answers = (conclude(seen, others[pair.video]) for pair, seen in zip(pairs, findings, strict=True))
        return np.array([ap50(answer, pair.truth) for answer, pair in zip(answers, pairs, strict=True)]) - before

    shipped = gains()
    rows = {"as shipped": group_means(pairs, shipped) | {"worst": shipped.min()}}
    for module, names in CONSTANTS.items() if constants else ():
        for name in names:
            trials = [shipped]
            for factor in (0.75, 1.33):
                with patch.object(module, name, getattr(module, name) * factor):
                    trials.append(gains())
            table = np.array(trials)
            chosen = [table[table[:, videos != video].mean(1).argmax(), at] for at, video in enumerate(videos)]
            spread = {"all, at 0.75×": table[1].mean(), "all, at 1.33×": table[2].mean()}
            rows[name] = group_means(pairs, chosen) | {"worst": min(chosen)} | spread
    print(f"AP50 gain on held-out videos, with each constant chosen on the others. All pairs: {shipped.mean():.1f}")
    print(markdown(rows))


if __name__ == "__main__":
    tyro.cli(main)
