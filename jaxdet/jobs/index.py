"""`jaxdet index`: bringing an index up to date with a folder."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import tee
from pathlib import Path, PurePosixPath

import imageio.v3 as iio
import numpy as np

from jaxdet.errors import JaxdetError
from jaxdet.index.describing import Describer
from jaxdet.index.moments import Moment
from jaxdet.index.queries import Vocabulary
from jaxdet.jobs.archive import Ending, Listing, Source, is_still, list_folder, read_moments
from jaxdet.jobs.index_models import choose_settings, load_describer, load_embedder
from jaxdet.media.prefetch import prefetch
from jaxdet.models.pixels import resize
from jaxdet.progress import track
from jaxdet.store.lessons import VOCABULARY, write_vocabulary
from jaxdet.store.manifest import MANIFEST, read_manifest
from jaxdet.store.writer import Writer, writing

_THUMBNAIL_SIDE = 384


@dataclass
class IndexReport:
    indexed: int = 0
    """Files that were new or changed."""
    shots: int = 0
    """Of those files."""
    unchanged: int = 0
    removed: int = 0
    problems: list[str] = field(default_factory=list)
    """One message for each file that is unreadable, or damaged and indexed only in part."""


def build_index(
    folder: Path | str,
    out: Path | str,
    *,
    keyframes: bool | None = None,
    backbone: str | None = None,
    detector: str | None = None,
) -> IndexReport:
    """Index the videos and stills of a folder. A second run does only what has changed.

    Settings that are left out are those of the existing index, or else the defaults.

    Args:
        folder: Searched at any depth.
        out: The index, which is a folder.
        keyframes: Take each subfolder for one video, and its images for that video's shots.
        backbone: For whole images: `siglip2` (the default), `resnet50`, or such a model's folder or Hub name.
        detector: A DETR model's folder or Hub name.
    """
    folder, out = Path(folder), Path(out)
    listing = list_folder(folder)
    if not listing.sources:
        raise JaxdetError(f"{folder}: no videos or images here; if it is a disk, is it mounted? Nothing was changed")
    stored = read_manifest(out).settings if (out / MANIFEST).exists() else None
    settings = choose_settings(stored, backbone, detector, keyframes)
    # A new index takes its settings for life, so a mistyped model must fail before it exists.
    describer = None if stored else load_describer(settings)
    with writing(out, folder, settings) as writer:
        report = IndexReport(problems=list(listing.unreachable.values()))
        changed = _compare(writer, folder, listing, report)
        if changed:
            describer = describer or load_describer(settings)
            if not (out / VOCABULARY).exists():
                write_vocabulary(out, Vocabulary.of(describer.classes, load_embedder(settings)))
            _add(writer, describer, folder, changed, report)
    return report


def _compare(writer: Writer, folder: Path, listing: Listing, report: IndexReport) -> list[Source]:
    """Drop the files that have gone, and return those that are new or changed."""
    present = {source.file for source in listing.sources}
    gone = [file for file in writer.files if file not in present and not listing.may_hold(file)]
    if (
        writer.files
        and present.isdisjoint(writer.files)
        and folder.resolve() not in writer.manifest.folders(writer.index)
    ):
        raise JaxdetError(f"{writer.index}: indexes {writer.manifest.folder}, and {folder} has none of its files")
    writer.move_to(folder)
    for file in gone:
        writer.remove(file)
    changed = []
    for source in listing.sources:
        stored = writer.files.get(source.file)
        if stored is None or (stored.size, stored.modified) != (source.size, source.modified):
            changed.append(source)
        elif stored.damage:
            report.problems.append(stored.damage)
    report.removed, report.unchanged = len(gone), len(present) - len(changed)
    return changed


def _add(writer: Writer, describer: Describer, folder: Path, sources: list[Source], report: IndexReport) -> None:
    def read() -> Iterator[tuple[Source, Moment | Ending]]:
        for source in track(sources, "Indexing", len(sources)):
            yield from ((source, item) for item in read_moments(folder, source.file))

    ahead, behind = tee(prefetch(read()))
    features = describer(item.picture for _, item in ahead if isinstance(item, Moment))
    shots = 0
    for source, item in behind:
        if isinstance(item, Moment):
            writer.add(_description(source, item, writer.manifest.settings.keyframes), next(features))
            shots += 1
            continue
        if item.failed or not shots:
            writer.discard()
        else:
            writer.keep(item.problem)
            report.indexed, report.shots = report.indexed + 1, report.shots + shots
        report.problems += [item.problem] if item.problem else []
        shots = 0


def _description(source: Source, moment: Moment, keyframes: bool) -> dict[str, object]:
    grouped = keyframes and is_still(source.file) and "/" in source.file
    return source._asdict() | {
        "video": str(PurePosixPath(source.file).parent) if grouped else source.file,
        "start": round(moment.start, 3),
        "end": round(moment.end, 3),
        "keyframe": round(moment.seconds, 3),
        "thumbnail": _thumbnail(moment.picture),
    }


def _thumbnail(picture: np.ndarray) -> bytes:
    height, width = (
        max(1, round(side * min(1, _THUMBNAIL_SIDE / max(picture.shape[:2])))) for side in picture.shape[:2]
    )
    return iio.imwrite("<bytes>", resize(picture, (height, width)), plugin="pillow", extension=".jpg", quality=75)
