"""`jaxdet detect`: from a video to boxes."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from jaxdet.boxes import Detections
from jaxdet.errors import JaxdetError
from jaxdet.files import refuse_folder, refuse_overwrite
from jaxdet.formats import format_of, write_boxes
from jaxdet.formats.student import DESCRIPTION, find_student, read_student
from jaxdet.jobs.adapted_model import student_detector, with_own_classes
from jaxdet.media.decoding import OnDamage
from jaxdet.media.prefetch import prefetch
from jaxdet.media.video import Video, open_video
from jaxdet.models import DETR, Precision, tiling
from jaxdet.models.detector import Detector, detr_detector
from jaxdet.models.detr import load_detr
from jaxdet.models.pixels import Picture, resize
from jaxdet.progress import track

MAX_TILES = 8


def detect(
    video: Path | str,
    out: Path | str | None = None,
    *,
    classes: Sequence[str] = (),
    threshold: float = 0.5,
    model: Path | str = DETR,
    stride: int = 1,
    tiles: int = 1,
    precision: Precision | None = None,
    rotation: int | None = None,
) -> Detections:
    """Find objects in a video file or a folder of frames.

    A damaged video is an error, raised after the boxes that precede the damage are written.

    Args:
        video: A video file or a folder of frames.
        out: Also write the boxes here: `.txt` is MOTChallenge, `.json` is COCO, `.csv` is a table.
        classes: Names of the classes to find. By default, all that the detector knows.
        threshold: The lowest score to keep.
        model: A name on the Hugging Face Hub, a folder with such a model, or the `out` of `adapt_video`.
        stride: Look at frames 0, `stride`, 2 `stride` and so on.
        tiles: Also look at `tiles` x `tiles` enlarged parts of each frame, for small objects.
        precision: The number type. By default, the fastest on this hardware.
        rotation: Degrees to turn the stored picture anticlockwise, in place of the file's rotation tag.
    """
    if not 0 <= threshold <= 1:
        raise JaxdetError(f"--threshold must be from 0 to 1, not {threshold}")
    if stride < 1:
        raise JaxdetError(f"--stride must be 1 or more, not {stride}")
    if not 1 <= tiles <= MAX_TILES:
        raise JaxdetError(f"--tiles must be from 1 to {MAX_TILES}, not {tiles}")
    source = open_video(video, rotation=rotation)
    if out is not None:
        _check_output(Path(out), source, Path(model))
    damage: list[str] = []
    student = read_student(folder) if (folder := find_student(Path(model))) else None
    if student and (tiles > 1 or precision):
        raise JaxdetError(f"{model}: is an adapted model, which has its own sizes; leave out --tiles and --precision")
    detector = student_detector(student, source) if student else load_detector(model, precision)
    found = detect_video(source, detector, classes, threshold, stride, tiles, damage.append)
    found = with_own_classes(found, student) if student else found
    if out is not None:
        write_boxes(Path(out), found, video=source)
    if damage:
        raise JaxdetError(damage[0] if out is None else f"{damage[0]}; the boxes before that are in {out}")
    return found


def _check_output(out: Path, video: Video, model: Path) -> None:
    """Everything that can fail about the output fails before the work."""
    refuse_overwrite(
        [out],
        [
            video.path,
            model / DESCRIPTION,
            model / "model" / DESCRIPTION,
            model / "config.json",
            model / "preprocessor_config.json",
        ],
    )
    format_of(out)
    refuse_folder(out)
    out.parent.mkdir(parents=True, exist_ok=True)


def load_detector(model: Path | str = DETR, precision: Precision | None = None) -> Detector:
    return detr_detector(load_detr(model, dtype=precision))


def detect_video(
    video: Video,
    detector: Detector,
    classes: Sequence[str] = (),
    threshold: float = 0.5,
    stride: int = 1,
    tiles: int = 1,
    on_damage: OnDamage | None = None,
) -> Detections:
    """The boxes of an opened video, by frame and then by falling score.

    Damage raises, unless `on_damage` is given: then it is told, and the boxes before the damage are returned.
    """
    class_ids = detector.class_ids([classes] if isinstance(classes, str) else classes)
    where = tiling.views(video.height, video.width, tiles)
    height, width = detector.input_size(video.height, video.width * video.pixel_aspect)
    known_damage = video.damage and f"{video.path}: truncated or damaged ({video.damage})"
    if known_damage and not on_damage:
        raise JaxdetError(known_damage)
    frames: deque[int] = deque()
    damage: list[str] = []

    def pictures() -> Iterator[Picture]:
        wanted = range(0, video.frame_count, stride) if stride > 1 else None
        # The decoder scales faster than Pillow, but tiles are cut from the full frame.
        for frame in video.frames(wanted, (width, height) if tiles == 1 else None, damage.append):
            if damage:
                return
            frames.append(frame.index)
            yield from [frame.rgb] if tiles == 1 else _cut(frame.rgb, where, (height, width))

    found = detector.find(prefetch(pictures()))
    by_frame = iter(lambda: list(islice(found, len(where))), [])
    boxes = Detections.collect(
        tiling.merge(frames.popleft(), candidates, where, class_ids, threshold)
        for candidates in track(by_frame, f"Detecting in {video.path.name}", -(-video.frame_count // stride))
    )
    if message := next(iter(damage), known_damage):
        if not on_damage:
            raise JaxdetError(message)
        on_damage(message)
    return replace(boxes, class_names={key: detector.class_names[key] for key in class_ids})


def _cut(frame: Picture, where: tiling.Views, size: tuple[int, int]) -> Iterable[Picture]:
    return (resize(frame[top:bottom, left:right], size) for left, top, right, bottom in where)
