"""Writing the same boxes in another format."""

from dataclasses import replace
from pathlib import Path

from jaxdet.boxes import Detections
from jaxdet.errors import JaxdetError
from jaxdet.files import refuse_overwrite, visible_files
from jaxdet.formats import Format, ReadOptions, format_of, write_boxes
from jaxdet.formats.boxfile import Request
from jaxdet.formats.fit import check_fit
from jaxdet.formats.reading import load, require_size
from jaxdet.media.video import open_video

_NAME_THEIR_FRAMES = ("coco", "voc", "ultralytics")


def convert(
    file: Path | str,
    out: Path | str,
    format: Format | None = None,
    video: Path | str | None = None,
    options: ReadOptions = ReadOptions(),
) -> Detections:
    """Write a file's boxes in another format, and return them.

    Args:
        file: Detections or truth, in any format.
        out: The file or folder to write.
        format: By default, the one that the suffix of `out` stands for.
        video: The boxes' video, which supplies its size, length and image names.
        options: What the file cannot say about itself.
    """
    file, out, format = Path(file), Path(out), format or format_of(Path(out))
    refuse_overwrite([out], [file, Path(video) if video else None, options.coco_images])
    clip = open_video(video) if video else None
    source = load(Request(file, options, None, clip))
    if source.path.is_dir():
        refuse_overwrite([out], [source.path, *visible_files(source.path, {out.suffix.lower()})])
    if source.doubt and (format not in _NAME_THEIR_FRAMES or clip or source.format == "coco-results"):
        raise JaxdetError(source.doubt)
    require_size(source)
    if clip:
        check_fit(source.detections, clip, str(file), source.size)
    if options.frame_base is not None or options.stride > 1:
        # Not a copy of the input, so that the output numbers its frames by convention and needs no option.
        source = replace(source, original=None)
    write_boxes(out, source.detections, source, clip, format, options.frame_size)
    return source.detections
