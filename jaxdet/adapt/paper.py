"""The paper's method from end to end. It changes nothing but scores."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.stats import rankdata

from jaxdet.adapt.batching import map_batches
from jaxdet.adapt.confidence import standing
from jaxdet.adapt.crops import Crops, Footage, collect_crops, stream_crops
from jaxdet.adapt.examples import HOPELESS_STANDING, NothingToLearn, choose_examples, fold_of, seeds
from jaxdet.adapt.hog import hog
from jaxdet.adapt.learning import Hierarchy, learn_hierarchy
from jaxdet.adapt.outcome import Adaptation, Log, Stage
from jaxdet.adapt.self_training import FeatureLearner, Features, fixed_features, fuse, self_train
from jaxdet.adapt.settings import PaperSettings
from jaxdet.boxes import Detections, area, group_rows
from jaxdet.progress import track

_UNSCORED_MARGIN = -1.5


class Opinions(NamedTuple):
    """What the detector and each way of scoring make of every box."""

    standing: Float[np.ndarray, " boxes"]
    margins: dict[str, Float[np.ndarray, " boxes"]]
    features: Features


def feature_learner(settings: PaperSettings) -> FeatureLearner:
    if settings.features == "hog":
        return fixed_features(partial(map_batches, hog))
    hierarchy = settings.hierarchy
    if settings.features == "generative":
        hierarchy = replace(hierarchy, level=replace(hierarchy.level, discrimination=0.0))
    return partial(learn_hierarchy, settings=hierarchy)


def judge_boxes(
    footage: Footage, boxes: Detections, learn: FeatureLearner, settings: PaperSettings, seed: int, log: Log
) -> Opinions:
    """Self-train on a sample of one class's boxes, then score all that have a chance, in one pass over the video."""
    rng = np.random.default_rng(seed)
    examples = choose_examples(boxes, footage.size, footage.frame_count, rng, settings.most_examples)
    features, judge = self_train(collect_crops(footage, examples.boxes, settings.crop_shape), examples, learn, rng, log)
    sure = seeds(boxes)
    ranks = standing(boxes, sure)
    scored = np.flatnonzero((ranks >= HOPELESS_STANDING) & (area(boxes.xyxy) > 0))
    fold = fold_of(boxes.frame[scored], footage.frame_count)
    describe: Callable[[Crops], tuple[np.ndarray, np.ndarray]] = (
        features.with_margins if isinstance(features, Hierarchy) else lambda crops: (features(crops), np.zeros((1, 3)))
    )
    by_svm, by_level = np.zeros(len(scored)), np.zeros((len(scored), 3))
    for rows, crops in track(stream_crops(footage, boxes[scored], settings.crop_shape), "Rescoring"):
        described, by_level[rows] = describe(crops)
        by_svm[rows] = judge.margins(described, fold[rows])

    columns = {"svm": by_svm}
    if isinstance(features, Hierarchy):
        # T has no bias and no set scale, so its margins borrow the SVM's mean and spread.
        levels = (by_level - by_level.mean(0)) / (by_level.std(0) + 1e-9)
        votes = {f"level{depth + 1}": vote for depth, vote in enumerate(levels.T)} | {"levels": levels.mean(1)}
        columns |= {name: by_svm.mean() + by_svm.std() * vote for name, vote in votes.items()}
    margins = {name: np.full(len(boxes), min(_UNSCORED_MARGIN, column.min())) for name, column in columns.items()}
    for name, column in columns.items():
        margins[name][scored] = column
    return Opinions(ranks, margins, features)


def on_scale_of(scores: Float[np.ndarray, " boxes"], merit: Float[np.ndarray, " boxes"]) -> Float[np.ndarray, " boxes"]:
    """The old scores dealt out again in order of merit, so that a threshold keeps about as many boxes as it did."""
    values, counts = np.unique(scores, return_counts=True)
    # Equal scores are spread towards their neighbours, or the new order among them would be lost.
    places = np.cumsum(counts) - (counts - 1) / 2
    places[[0, -1]] = 1, len(scores)
    return np.interp(rankdata(merit), places, values)


def adapt_by_paper(
    footage: Footage,
    boxes: Detections,
    settings: PaperSettings = PaperSettings(),
    seed: int = 0,
    log: Log = lambda row: None,
) -> Adaptation:
    """Rescore each class on its own."""
    if settings.features == "hog" and settings.scoring != "svm":
        raise ValueError(f"HOG has no weights T: expected scoring 'svm', got {settings.scoring!r}")
    score, stages, filters = boxes.score.copy(), [], None
    classes = list(group_rows(boxes.class_id))
    for class_id, rows in classes:
        name = "rescoring" if len(classes) == 1 else f"rescoring {boxes.class_names.get(class_id, class_id)}"

        def log_class(row: dict, class_id: int = class_id) -> None:
            log({"class_id": class_id, **row})

        try:
            opinions = judge_boxes(footage, boxes[rows], feature_learner(settings), settings, seed, log_class)
        except NothingToLearn as reason:
            stages.append(Stage(name, False, f"scores are unchanged: {reason}"))
            continue
        score[rows] = on_scale_of(score[rows], fuse(opinions.standing, opinions.margins[settings.scoring]))
        stages.append(Stage(name, True, f"self-trained on {settings.features} features"))
        if isinstance(opinions.features, Hierarchy):
            filters = opinions.features.first_filters()
    return Adaptation(replace(boxes, score=score), stages or [Stage("rescoring", False, "there are no boxes")], filters)
