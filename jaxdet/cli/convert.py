from pathlib import Path

from jaxdet.cli.output import say
from jaxdet.formats import Format, ReadOptions


def run(
    file: Path,
    /,
    out: Path,
    format: Format | None = None,
    video: Path | None = None,
    reading: ReadOptions = ReadOptions(),
) -> None:
    """Write the same boxes in another format.

    Args:
        file: Detections or truth, in any format.
        out: .txt is MOTChallenge, .csv a table, .json COCO and .xml CVAT.
        format: For formats that no suffix stands for. ultralytics and voc are folders.
        video: The boxes' video, which supplies its size, length and image names.
    """
    from jaxdet.jobs.convert import convert

    say(f"Wrote {len(convert(file, out, format, video, reading)):,} boxes to {out}")
