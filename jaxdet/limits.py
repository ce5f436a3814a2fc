"""The largest input that jaxdet accepts. Each limit lies well above what real tools write."""

from pathlib import Path

from jaxdet.errors import JaxdetError

MAX_FRAME_PIXELS = 80_000_000
MAX_BOXES_A_FRAME = 10_000
MAX_FRAME_NUMBER = 2**31 - 1
MAX_COORDINATE = 10_000_000
MAX_TABLE_BYTES = 2**29
MAX_TABLE_COLUMNS = 4096
MAX_JSON_BYTES = 2**29
MAX_XML_BYTES = 2**28
MAX_NESTING = 64
MAX_UPLOAD_BYTES = 2**26
MAX_NAME_LENGTH = 500
MAX_TITLE_LINES = 99
MAX_FRAMES_LISTED = 2_000_000
MAX_STRIDE = 512


def check_frame_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_FRAME_PIXELS:
        raise JaxdetError(f"{path}: a frame of {width}x{height} is past the limit of {MAX_FRAME_PIXELS:,} pixels")


def read_limited(path: Path, max_bytes: int) -> bytes:
    if (size := path.stat().st_size) > max_bytes:
        raise JaxdetError(f"{path}: {size:,} bytes is past the limit of {max_bytes:,} for this format; split the file")
    return path.read_bytes()
