"""The `Detections` record, and the geometry of boxes.

Boxes are `xyxy` in pixels from 0. Frames are positions in the decoder's output, from 0.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

ABSENT = -1
IGNORE = "ignore"
"""The extra column that marks true objects which count neither way."""
_COLUMNS = ("frame", "xyxy", "score", "class_id", "track_id", "source_row")


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays with one entry a box. Index with a mask or with positions to get a subset."""

    frame: Int[np.ndarray, " boxes"]
    xyxy: Float[np.ndarray, "boxes 4"]
    score: Float[np.ndarray, " boxes"]
    class_id: Int[np.ndarray, " boxes"]
    track_id: Int[np.ndarray, " boxes"]
    source_row: Int[np.ndarray, " boxes"]
    """The row of the input file that a box came from, so that writers can keep its other columns."""
    class_names: Mapping[int, str] = field(default_factory=dict)
    extra: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Further named columns, which writers add where the format has room."""

    @classmethod
    def from_arrays(
        cls,
        frame: ArrayLike,
        xyxy: ArrayLike,
        score: ArrayLike = 1.0,
        class_id: ArrayLike = ABSENT,
        track_id: ArrayLike = ABSENT,
        class_names: Mapping[int, str] | None = None,
    ) -> "Detections":
        """Build a record from boxes and their columns. A scalar stands for the whole column."""
        corners = np.asarray(xyxy, np.float64).reshape(-1, 4)

        def column(values: ArrayLike, dtype: type) -> np.ndarray:
            return np.broadcast_to(np.asarray(values, dtype), len(corners)).copy()

        return cls(
            column(frame, np.int64),
            corners,
            column(score, np.float64),
            column(class_id, np.int64),
            column(track_id, np.int64),
            column(ABSENT, np.int64),
            dict(class_names or {}),
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Detections"]) -> "Detections":
        """Join records. An extra column is kept if every part has it."""
        if not parts:
            return cls.from_arrays([], [])
        shared = [name for name in parts[0].extra if all(name in part.extra for part in parts)]
        return replace(
            parts[0],
            **{name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS},  # type: ignore[arg-type]
            class_names={key: name for part in parts for key, name in part.class_names.items()},
            extra={name: np.concatenate([part.extra[name] for part in parts]) for name in shared},
        )

    @classmethod
    def from_supervision(cls, frames: Iterable[Any] | Mapping[int, Any]) -> "Detections":
        """Join supervision's `Detections`: one a frame from the first on, or a mapping from frame to them."""
        parts = []
        numbered: Iterable[tuple[int, Any]] = frames.items() if isinstance(frames, Mapping) else enumerate(frames)
        for frame, found in numbered:
            if len(found.xyxy):
                data = {name: np.asarray(values) for name, values in found.data.items()}
                names = data.pop("class_name", np.array([])).tolist()
                score, class_id, track_id = (
                    default if values is None else values
                    for values, default in ((found.confidence, 1), (found.class_id, ABSENT), (found.tracker_id, ABSENT))
                )
                named = {} if found.class_id is None else dict(zip(found.class_id.tolist(), names, strict=False))
                parts.append(replace(cls.from_arrays(frame, found.xyxy, score, class_id, track_id, named), extra=data))
        return cls.concatenate(parts)

    def to_supervision(self, frame: int) -> Any:
        """One frame's boxes as supervision's `Detections`. Only this method needs that package."""
        import supervision

        boxes = self[self.frame == frame]
        names = [self.class_names.get(key, str(key)) for key in boxes.class_id.tolist()]
        return supervision.Detections(
            xyxy=boxes.xyxy,
            confidence=boxes.score,
            class_id=boxes.class_id if (self.class_id != ABSENT).any() else None,
            tracker_id=boxes.track_id if (self.track_id != ABSENT).any() else None,
            data={**boxes.extra, **({"class_name": np.array(names, str)} if self.class_names else {})},
        )

    @classmethod
    def collect(cls, frames: Iterable["Detections"]) -> "Detections":
        """`concatenate` for a stream of one record a frame.

        They are joined as they come. Kept apart, their small arrays would pin the holes that freed frames leave in
        the heap, and memory would grow by about a frame for every frame.
        """
        stream = iter(frames)
        return cls.concatenate([cls.concatenate(run) for run in iter(lambda: list(islice(stream, 64)), [])])

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: Any) -> "Detections":
        extra = {name: values[rows] for name, values in self.extra.items()}
        return replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS}, extra=extra)


def class_key(name: str) -> str:
    """Equal for two spellings of one class, such as `Car` and `car`."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def typed_class(name: str) -> str:
    """As `class_key`, for a name that a person types: `traffic_light` and `Traffic-Light` are `traffic light`."""
    return " ".join(class_key(name).replace("_", " ").replace("-", " ").split())


def group_rows(keys: Int[np.ndarray, " boxes"]) -> Iterator[tuple[int, Int[np.ndarray, " group"]]]:
    """Each distinct key in rising order, with the rows that have it in their own order."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)


def area(xyxy: Float[np.ndarray, "*boxes 4"]) -> Float[np.ndarray, "*boxes"]:
    return (xyxy[..., 2:] - xyxy[..., :2]).clip(0).prod(-1)


def intersection(a: Float[np.ndarray, "a 4"], b: Float[np.ndarray, "b 4"]) -> Float[np.ndarray, "a b"]:
    width = np.minimum(a[:, None, 2], b[None, :, 2]) - np.maximum(a[:, None, 0], b[None, :, 0])
    height = np.minimum(a[:, None, 3], b[None, :, 3]) - np.maximum(a[:, None, 1], b[None, :, 1])
    return width.clip(0) * height.clip(0)


def iou(a: Float[np.ndarray, "a 4"], b: Float[np.ndarray, "b 4"]) -> Float[np.ndarray, "a b"]:
    shared = intersection(a, b)
    return shared / np.maximum(area(a)[:, None] + area(b)[None] - shared, 1e-9)


def paired_iou(a: Float[np.ndarray, "*boxes 4"], b: Float[np.ndarray, "*boxes 4"]) -> Float[np.ndarray, "*boxes"]:
    """Of each box with its counterpart."""
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(-1)
    return shared / np.maximum(area(a) + area(b) - shared, 1e-9)


def suppressors(
    xyxy: Float[np.ndarray, "boxes 4"], score: Float[np.ndarray, " boxes"], threshold: float
) -> Int[np.ndarray, " boxes"]:
    """Greedy suppression in one frame: for each box, the row of the box that absorbs it. Survivors name themselves."""
    overlapping = iou(xyxy, xyxy) > threshold
    owner = np.full(len(xyxy), ABSENT)
    for row in np.argsort(-score, kind="stable"):
        if owner[row] == ABSENT:
            owner[overlapping[row] & (owner == ABSENT)] = row
            owner[row] = row
    return owner
