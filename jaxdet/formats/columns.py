"""Checking the columns that a reader found, and making a record of them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from jaxdet.boxes import ABSENT, IGNORE, Detections, class_key
from jaxdet.errors import JaxdetError
from jaxdet.formats.boxfile import Request
from jaxdet.limits import MAX_BOXES_A_FRAME, MAX_COORDINATE, MAX_FRAME_NUMBER

Where = Callable[[int], str]
"""Names the file and the place of a row, for messages."""

NO_CLASS = "object"
"""The name written where a format demands a class and the boxes have none."""
_LARGEST_EXACT_INTEGER = 2**53


def refuse_rows(bad: np.ndarray, where: Where, cause: str) -> None:
    if bad.any():
        raise JaxdetError(f"{where(int(np.argwhere(bad)[0, 0]))}: {cause}")


def to_numbers(values: Sequence[object], where: Where, name: str, empty: float | None = None) -> np.ndarray:
    """Numbers from JSON values or XML text, which may have a decimal comma. `empty` stands in for a missing one."""

    def number(row: int, value: object) -> float:
        if value is None or isinstance(value, str) and not value.strip():
            if empty is None:
                raise JaxdetError(f"{where(row)}: {name} is missing")
            return empty
        try:
            return float(value.replace(",", ".") if isinstance(value, str) else value)  # type: ignore[arg-type]
        except (TypeError, ValueError, OverflowError):
            raise JaxdetError(f"{where(row)}: {name} is {str(value)[:40]!r}, not a number") from None

    if empty is not None and values.count(None) == len(values):
        return np.full(len(values), float(empty))
    try:
        return np.fromiter(map(float, values), float, len(values))  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return np.array([number(row, value) for row, value in enumerate(values)], float)


def optional_scores(values: Sequence[object], where: Where) -> Float[np.ndarray, " boxes"] | None:
    """Scores for all rows or for none."""
    return None if values and all(value in (None, "") for value in values) else to_numbers(values, where, "the score")


def to_flags(values: Sequence[object]) -> np.ndarray:
    if not any(values):
        return np.zeros(len(values), bool)
    return np.array(
        [bool(value) and str(value).strip().lower() in ("1", "1.0", "true", "yes") for value in values], bool
    )


def whole(values: ArrayLike, where: Where, name: str) -> Int[np.ndarray, " boxes"]:
    values = np.asarray(values, np.float64)
    exact = (np.abs(values) <= _LARGEST_EXACT_INTEGER) & (values == np.round(values))
    refuse_rows(~exact, where, f"{name} is not a whole number")
    return values.astype(np.int64)


def number_classes(names: Sequence[str]) -> tuple[Int[np.ndarray, " boxes"], dict[int, str]]:
    """Ids for classes that a file only names: their own if the names are numbers, else by alphabet."""
    distinct = sorted(set(names) - {""})
    if all(re.fullmatch(r"-?[0-9]{1,15}", name) for name in distinct):
        return np.array([int(name or ABSENT) for name in names], np.int64), {}
    spellings = {class_key(name): name for name in distinct}
    position = {key: number for number, key in enumerate(sorted(spellings))}
    ids = {name: position[class_key(name)] for name in distinct}
    class_names = {number: spellings[key] for key, number in position.items()}
    return np.array([ids.get(name, ABSENT) for name in names], np.int64), class_names


def xywh_to_xyxy(xywh: Float[np.ndarray, "boxes 4"]) -> Float[np.ndarray, "boxes 4"]:
    with np.errstate(all="ignore"):
        return np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])


def xyxy_to_xywh(xyxy: Float[np.ndarray, "boxes 4"]) -> Float[np.ndarray, "boxes 4"]:
    return np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]])


def check_boxes(boxes: Detections, where: Where) -> None:
    """Raise unless every box is usable."""
    refuse_rows(~np.isfinite(boxes.xyxy), where, "a coordinate is NaN or infinite")
    refuse_rows(~np.isfinite(boxes.score), where, "the score is NaN or infinite")
    refuse_rows(np.abs(boxes.xyxy) > MAX_COORDINATE, where, f"a coordinate is past the limit of {MAX_COORDINATE:,}")
    refuse_rows(boxes.xyxy[:, 2:] < boxes.xyxy[:, :2], where, "the box has a negative width or height")
    refuse_rows(boxes.frame < 0, where, "the frame is negative")
    refuse_rows(boxes.frame > MAX_FRAME_NUMBER, where, f"the frame is past the limit of {MAX_FRAME_NUMBER:,}")
    frames, counts = np.unique(boxes.frame, return_counts=True)
    crowded = np.isin(boxes.frame, frames[counts > MAX_BOXES_A_FRAME])
    refuse_rows(crowded, where, f"this frame is past the limit of {MAX_BOXES_A_FRAME:,} boxes")


def record(
    request: Request,
    where: Where,
    frame: ArrayLike,
    xyxy: ArrayLike,
    score: ArrayLike | None,
    class_id: ArrayLike = ABSENT,
    class_names: Mapping[int, str] | None = None,
    track_id: ArrayLike = ABSENT,
    ignore: ArrayLike = False,
) -> Detections:
    """A checked record whose `source_row` counts the rows given."""
    ids = whole(np.atleast_1d(class_id), where, "the class"), whole(np.atleast_1d(track_id), where, "the id")
    if list((class_names or {}).values()) == [NO_CLASS] and set(ids[0].tolist()) <= set(class_names or {}):
        ids, class_names = (np.array([ABSENT]), ids[1]), None
    boxes = Detections.from_arrays(frame, xyxy, 1.0 if score is None else score, *ids, class_names)
    early = f"this frame lies before the first; give the number of the first with {request.base_option}"
    refuse_rows(boxes.frame < 0, where, early)
    check_boxes(boxes, where)
    flags = np.broadcast_to(np.asarray(ignore, bool), len(boxes))
    keep_flags = request.truth or (request.truth is None and flags.any())
    return replace(boxes, source_row=np.arange(len(boxes)), extra={IGNORE: flags} if keep_flags else {})
