"""Deciding which class of the detections is which class of the truth."""

import numpy as np
from jaxtyping import Int

from jaxdet.boxes import ABSENT, Detections, class_key
from jaxdet.errors import JaxdetError


def common_classes(
    detections: Detections, truth: Detections
) -> tuple[Int[np.ndarray, " boxes"], Int[np.ndarray, " objects"]]:
    """Both records' classes, renumbered from 0: by name if both name them, else by id.

    Classes are ignored if either record has none, or if each has just one and no names tell them apart.
    """
    records = (detections, truth)
    ids = [np.unique(record.class_id).tolist() for record in records]
    named = all(any(key in record.class_names for key in keys) for record, keys in zip(records, ids, strict=True))
    if any(keys in ([], [ABSENT]) for keys in ids) or (not named and all(len(keys) == 1 for keys in ids)):
        return np.zeros(len(detections), np.int64), np.zeros(len(truth), np.int64)
    ours, theirs = (
        [class_key(record.class_names.get(key, str(key))) if named else str(key) for key in keys]
        for record, keys in zip(records, ids, strict=True)
    )
    if not set(ours) & set(theirs):
        raise JaxdetError(
            f"the detections' classes ({', '.join(ours[:5])}) are not among the truth's ({', '.join(theirs[:5])}); "
            "use `jaxdet evaluate --ignore-classes` to compare the boxes alone"
        )
    number = {label: index for index, label in enumerate(sorted({*ours, *theirs}))}

    def renumber(record: Detections, keys: list[int], labels: list[str]) -> np.ndarray:
        return np.array([number[label] for label in labels])[np.searchsorted(keys, record.class_id)]

    return renumber(detections, ids[0], ours), renumber(truth, ids[1], theirs)
