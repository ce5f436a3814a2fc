"""Listing a folder of videos and stills, and reading each file as moments."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from jaxdet.errors import JaxdetError
from jaxdet.index.moments import Moment, find_moments
from jaxdet.jobs.shots import read_glimpses
from jaxdet.media.images import IMAGE_SUFFIXES, read_image
from jaxdet.media.video import VIDEO_SUFFIXES, open_video
from jaxdet.models.pixels import resize

_LONGEST_SIDE = 1280  # Enough for crops of small objects, and few enough bytes to hold half a minute of them.
_MOUNT_POINT = -1

log = logging.getLogger(__name__)


class Source(NamedTuple):
    file: str
    """From the folder, with forward slashes."""
    size: int
    modified: int


class Ending(NamedTuple):
    """Follows a file's moments."""

    problem: str
    failed: bool
    """Otherwise a problem is damage that reading went past."""


@dataclass
class Listing:
    sources: list[Source] = field(default_factory=list)
    unreachable: dict[str, str] = field(default_factory=dict)
    """Files and folders that cannot be looked at just now, with the cause."""
    folders: dict[str, int] = field(default_factory=dict)
    """What tells each folder from another of its name: its inode, or that it is a mount point."""
    empty: set[str] = field(default_factory=set)

    def unmounted(self, files: Iterable[str], earlier: Mapping[str, int]) -> list[str]:
        """Of the folders that held these files, those whose disk seems to be away.

        Deleting a folder's files leaves the same folder. Unmounting leaves another one that is empty, or none.
        """
        parents = {str(parent) for file in files for parent in PurePosixPath(file).parents[:-1]}
        replaced = {name for name in parents & self.empty if earlier.get(name) != self.folders[name]}
        return sorted(replaced | {name for name in parents - self.folders.keys() if earlier.get(name) == _MOUNT_POINT})

    def may_hold(self, file: str) -> bool:
        return any(str(place) in self.unreachable for place in (file, *PurePosixPath(file).parents))


def list_folder(folder: Path) -> Listing:
    """Every video and still at any depth, without hidden files. A folder that links lead to twice is listed once."""
    if not folder.is_dir():
        raise JaxdetError(f"{folder}: {'is a file; give its folder' if folder.exists() else 'no such folder'}")
    listing, visited = Listing(), set()

    def note(error: OSError) -> None:
        listing.unreachable[Path(error.filename).relative_to(folder).as_posix()] = f"{error.filename}: {error.strerror}"

    for parent, folders, names in os.walk(folder, onerror=note, followlinks=True):
        here = Path(parent)
        visited.add(here.resolve())
        listing.folders[own := here.relative_to(folder).as_posix()] = _identity(here)
        if all(name[0] == "." for name in (*folders, *names)):
            listing.empty.add(own)
        folders[:] = sorted(name for name in folders if name[0] != "." and (here / name).resolve() not in visited)
        for path in (here / name for name in sorted(names) if name[0] != "."):
            if path.suffix.lower() in (".heic", ".heif"):
                log.warning("%s: HEIC photos are not indexed; export them as JPEG", parent)
            wanted = path.suffix.lower() in IMAGE_SUFFIXES or path.suffix.lower() in VIDEO_SUFFIXES
            try:
                # A dangling link may be a folder on a disk that is not mounted.
                status = path.stat() if wanted or path.is_symlink() else None
            except OSError as error:
                note(error)
                continue
            if wanted and status and path.is_file():
                listing.sources.append(Source(path.relative_to(folder).as_posix(), status.st_size, status.st_mtime_ns))
    return listing


def _identity(folder: Path) -> int:
    return _MOUNT_POINT if os.path.ismount(folder) else folder.stat().st_ino


def is_still(file: str) -> bool:
    return PurePosixPath(file).suffix.lower() in IMAGE_SUFFIXES


def read_moments(folder: Path, file: str) -> Iterator[Moment | Ending]:
    """A file's moments, then how reading it ended."""
    path, damage = folder / file, list[str]()
    try:
        if file != file.encode(errors="replace").decode():
            raise JaxdetError(f"{path}: the name is not UTF-8; rename the file")
        if is_still(file):
            picture = read_image(path)
            width, height = _fitted(picture.shape[1], picture.shape[0])
            yield Moment(0.0, 0.0, 0.0, resize(picture, (height, width)))
        else:
            video = open_video(path)
            size = _fitted(video.width * video.pixel_aspect, video.height)
            yield from find_moments(read_glimpses(video, size, damage.append), video.fps)
    except JaxdetError as error:
        yield Ending(str(error), failed=True)
    except OSError as error:
        yield Ending(f"{path}: {error.strerror}", failed=True)
    else:
        yield Ending("".join(damage[:1]), failed=False)


def _fitted(width: float, height: float) -> tuple[int, int]:
    scale = min(1, _LONGEST_SIDE / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))
