"""A learned concept, and the paper's way to learn one."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Float, Int8

from jaxdet.index import features
from jaxdet.index.examples import group_examples
from jaxdet.index.fusion import paper_weights
from jaxdet.index.pooling import PARTS, Pooling
from jaxdet.index.rescoring import Videos, lift_by_kin, rescore_clips
from jaxdet.index.scoring import Scorer, stack
from jaxdet.svm import fit_svm

Method = Literal["default", "paper"]
_PAPER_C = 10.0  # The paper gives none. Features are unit vectors.


@dataclass(frozen=True)
class Concept:
    scorer: Scorer
    """One score, or for the paper's method two: the image's and the boxes'. They are rescored apart, then added."""
    recurrence: float = 0.0
    method: Method = "default"
    pooling: Pooling = "size"
    marks: str = ""
    """A digest of the marks that it was learned with."""

    def finish(
        self, scores: Float[np.ndarray, "scores shots"], video: Videos, links: np.ndarray
    ) -> Float[np.ndarray, " shots"]:
        if self.method == "default":
            scores = lift_by_kin(scores[0], links)[None]
        return rescore_clips(scores, video, self.recurrence).sum(0)


def learn_paper(
    verdicts: Int8[np.ndarray, "concepts shots"], read: features.Reader, pooling: Pooling, c: float = _PAPER_C
) -> list[Scorer]:
    """An SVM for the image, one for all boxes and one for each part, at the fixed weights of eq. 1 and 2."""
    columns = [features.IMAGE, features.BOXES, *features.part_columns(pooling)]
    scorers = []
    for group in group_examples(verdicts, range(len(verdicts)), fewest_negatives=1):
        weights, biases = {}, []
        for column, share in zip(columns, paper_weights(PARTS), strict=True):
            vectors = features.decode(column, read([column], group.rows)[column])
            svm = fit_svm(vectors, np.where(group.positive, 1, -1), group.weight, c=c)
            weights[column] = share * np.asarray(svm.weights)
            biases.append(share * np.asarray(svm.bias))
        image = Scorer(biases[0], {features.IMAGE: weights.pop(features.IMAGE)}, {})
        boxes = Scorer(np.sum(biases[1:], 0), weights, {})
        scorers += [stack([image.select([row]), boxes.select([row])]) for row in range(len(group.concepts))]
    return scorers
