"""Whether boxes belong to a video."""

import logging
from typing import TYPE_CHECKING

from jaxdet.boxes import Detections
from jaxdet.errors import JaxdetError
from jaxdet.formats.columns import check_boxes

if TYPE_CHECKING:
    from jaxdet.media.video import Video

# Trackers let a few boxes drift out of the picture.
_STRAY_SHARE, _STRAY_BOXES = 0.05, 2
_SLIVER, _SHORT_VIDEO_FRAMES = 0.25, 50

log = logging.getLogger(__name__)


def check_record(boxes: Detections, video: "Video") -> None:
    """For boxes that come as a record, the checks that reading a file makes."""
    check_boxes(boxes, lambda row: f"the detections, box {row}")
    check_fit(boxes, video, "the detections")


def check_fit(
    boxes: Detections,
    video: "Video",
    name: str,
    stated_size: tuple[int, int] | None = None,
    base_option: str = "--frame-base",
) -> None:
    """Raise if the boxes cannot be this video's, and warn if they hardly can."""
    width, height, count = video.width, video.height, video.frame_count
    last = int(boxes.frame.max(initial=-1))
    if video.damage:
        message = f"{video.path}: truncated or damaged, with {count} frames left ({video.damage})"
        if last >= count:
            raise JaxdetError(f"{message}, and {name} has boxes past them")
        log.warning("%s", message)
    if last >= count:
        hint = f"if its frames count from 1, give {base_option} 1" if last == count else "is it another video's?"
        raise JaxdetError(f"{name}: its boxes need {last + 1} frames, but {video.path} has {count}; {hint}")

    def misfit(claim: str, turned_fits: bool) -> JaxdetError:
        hint = "if the detector saw it on its side, give --rotation" if turned_fits else "is it another video's?"
        return JaxdetError(f"{name}: {claim}, but {video.path} is {width}x{height}; {hint}")

    if stated_size and stated_size != (width, height):
        raise misfit("made for frames of {}x{}".format(*stated_size), stated_size == (height, width))
    if not len(boxes):
        return
    left, top, right, bottom = boxes.xyxy.T
    strays = ((left > width) | (top > height) | (right < 0) | (bottom < 0)).sum()
    if strays == len(boxes) or strays > max(_STRAY_BOXES, _STRAY_SHARE * len(boxes)):
        claim = f"{strays} of {len(boxes)} boxes lie outside the frame, up to {right.max():.0f}x{bottom.max():.0f}"
        raise misfit(claim, width != height and left.max() <= height and top.max() <= width)
    if abs(boxes.xyxy).max() <= 2 < min(width, height) and (boxes.xyxy % 1).any():
        raise JaxdetError(f"{name}: its boxes look like fractions of the frame, where this format has pixels")
    if count > _SHORT_VIDEO_FRAMES and last + 1 < _SLIVER * count:
        log.warning(
            "%s: its boxes end after %d of the %d frames of %s; is it another video's?",
            name,
            last + 1,
            count,
            video.path,
        )
