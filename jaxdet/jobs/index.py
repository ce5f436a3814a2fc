"""`jaxdet index`: bringing an index up to date with a folder."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import tee
from pathlib import Path, PurePosixPath

import imageio.v3 as iio
import numpy as np

from jaxdet.errors import JaxdetError
from jaxdet.index.describing import Description
from jaxdet.index.moments import Moment
from jaxdet.index.queries import Vocabulary
from jaxdet.jobs.archive import Ending, Listing, Source, is_still, list_folder, read_moments
from jaxdet.jobs.cluster import on_cluster
from jaxdet.jobs.index_models import choose_settings, load_describer, new_embedder
from jaxdet.media.prefetch import prefetch
from jaxdet.models.pixels import resize
from jaxdet.progress import track
from jaxdet.store.lessons import VOCABULARY, write_vocabulary
from jaxdet.store.manifest import MANIFEST, IndexSettings, read_folders, read_manifest, write_folders
from jaxdet.store.writer import Writer, writing

_THUMBNAIL_SIDE = 384
_STILLS_A_TASK = 64

Shot = tuple[dict[str, object], Description]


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
    ray: str | None = None,
) -> IndexReport:
    """Index the videos and stills of a folder. A second run does only what has changed.

    Settings that are left out are those of the existing index, or else the defaults.

    Args:
        folder: Searched at any depth.
        out: The index, which is a folder.
        keyframes: Take each subfolder for one video, and its images for that video's shots.
        backbone: For whole images: `siglip2` (the default), `resnet50`, or such a model's folder or Hub name.
        detector: A DETR model's folder or Hub name.
        ray: The address of a Ray cluster whose nodes see the same paths. Its workers run the models.
    """
    folder, out = Path(folder), Path(out)
    listing = list_folder(folder)
    if not listing.sources:
        raise JaxdetError(f"{folder}: no videos or images here; if it is a disk, is it mounted? Nothing was changed")
    stored = read_manifest(out).settings if (out / MANIFEST).exists() else None
    settings = choose_settings(stored, backbone, detector, keyframes)
    # A new index takes its settings for life, so a mistyped model must fail before it exists.
    if not stored:
        load_describer(settings)
    with writing(out, folder, settings) as writer:
        report = IndexReport()
        changed = _compare(writer, folder, listing, report)
        if changed:
            if not (out / VOCABULARY).exists():
                # Not the cached text model, which would take its memory for the whole run.
                write_vocabulary(out, Vocabulary.of(load_describer(settings).classes, new_embedder(settings)))
            sources = track(changed, "Indexing", len(changed))
            _add(
                writer,
                _on_cluster(ray, settings, folder, sources) if ray else _describe(settings, folder, sources),
                report,
            )
    return report


def _compare(writer: Writer, folder: Path, listing: Listing, report: IndexReport) -> list[Source]:
    """Drop the files that have gone, and return those that are new or changed."""
    present = {source.file for source in listing.sources}
    if (
        writer.files
        and present.isdisjoint(writer.files)
        and folder.resolve() not in writer.manifest.folders(writer.index)
    ):
        raise JaxdetError(f"{writer.index}: indexes {writer.manifest.folder}, and {folder} has none of its files")
    writer.move_to(folder)
    missing = [file for file in writer.files if file not in present]
    _note_unmounted(writer.index, folder, listing, missing)
    report.problems += listing.unreachable.values()
    gone = [file for file in missing if not listing.may_hold(file)]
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


def _note_unmounted(index: Path, folder: Path, listing: Listing, missing: list[str]) -> None:
    earlier = read_folders(index)
    away = listing.unmounted(missing, earlier)
    for name in away:
        listing.unreachable.setdefault(
            name, f"{folder / name}: its disk seems not to be mounted, so its shots stay; any file put there drops them"
        )
    now = earlier | {name: identity for name, identity in listing.folders.items() if name not in away}
    if now != earlier:
        write_folders(index, now)


def _describe(settings: IndexSettings, folder: Path, sources: Iterable[Source]) -> Iterator[Shot | Ending]:
    """Each file's shots, and then how reading it ended."""
    ahead, behind = tee(prefetch((source, item) for source in sources for item in read_moments(folder, source.file)))
    features = load_describer(settings)(item.picture for _, item in ahead if isinstance(item, Moment))
    for source, item in behind:
        yield (_description(source, item, settings.keyframes), next(features)) if isinstance(item, Moment) else item


def _describe_all(settings: IndexSettings, folder: Path, sources: list[Source]) -> list[Shot | Ending]:
    return list(_describe(settings, folder, sources))


def _on_cluster(
    address: str, settings: IndexSettings, folder: Path, sources: Iterable[Source]
) -> Iterator[Shot | Ending]:
    """As `_describe`, with a video or a run of stills to each task. Only this process writes."""

    def runs() -> Iterator[list[Source]]:
        run: list[Source] = []
        for source in sources:
            if run and (len(run) == _STILLS_A_TASK or not (is_still(source.file) and is_still(run[-1].file))):
                yield run
                run = []
            run.append(source)
        yield run

    tasks, again = tee(runs())
    results = on_cluster(address, partial(_describe_all, settings, folder.absolute()), tasks)
    for run, items in zip(again, results, strict=True):
        yield from items or (Ending(f"{folder / source.file}: every worker that tried it died", True) for source in run)


def _add(writer: Writer, items: Iterable[Shot | Ending], report: IndexReport) -> None:
    shots = 0
    for item in items:
        if not isinstance(item, Ending):
            writer.add(*item)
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
