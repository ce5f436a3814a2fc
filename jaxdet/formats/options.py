"""What a file of boxes may be unable to say about itself."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Format = Literal["mot", "csv", "coco", "coco-results", "supervision-json", "ultralytics", "voc", "cvat"]
FOLDER_FORMATS = ("ultralytics", "voc")


@dataclass(frozen=True)
class ReadOptions:
    """How to read files of boxes. Most need none of these, and a message names the one that is missing."""

    frame_base: int | None = None
    """The number that the detections give the video's first frame. By default, the format's convention."""
    truth_frame_base: int | None = None
    """The same for the truth."""
    stride: int = 1
    """The detector saw every n-th frame, and numbered only those that it saw (Ultralytics' vid_stride)."""
    frame_column: str | None = None
    """The column of a table that holds the frame, if its name is not frame, frame_index or the like."""
    frame_size: tuple[int, int] | None = None
    """The video's width and height, where a format needs them and no video is given."""
    sixth_column: Literal["score", "id"] | None = None
    """What the last of six columns in Ultralytics labels holds."""
    sequence: str | None = None
    """Which video to take from a file or folder that holds several."""
    coco_images: Path | None = None
    """COCO annotations whose `images` say which frame each image_id of a results list is."""
