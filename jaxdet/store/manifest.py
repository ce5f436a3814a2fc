"""What made an index, where its footage was, and which version of its table is the finished one."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from jaxdet.errors import JaxdetError
from jaxdet.files import atomic_path

FORMAT = 1
MANIFEST, _FOLDERS = "index.json", "folders.json"


@dataclass(frozen=True)
class IndexSettings:
    """Everything that decides what is stored for a file. An index has one set for life."""

    backbone: str
    detector: str
    keyframes: bool


@dataclass(frozen=True)
class Manifest:
    settings: IndexSettings
    folder: str
    folder_from_index: str
    """The same folder by a relative path, for when the two are moved together."""
    table_version: int = 0
    """Later versions of the table are a writer's unfinished work. 0 is no table."""

    @classmethod
    def of(cls, index: Path, folder: Path, settings: IndexSettings, table_version: int = 0) -> "Manifest":
        return cls(settings, str(folder.resolve()), os.path.relpath(folder.resolve(), index.resolve()), table_version)

    def folders(self, index: Path) -> list[Path]:
        """Where the indexed folder may be now."""
        return [Path(self.folder), (index.resolve() / self.folder_from_index).resolve()]


def check_format(path: Path, version: object) -> None:
    if version != FORMAT:
        raise JaxdetError(f"{path}: is in format version {version}, and this jaxdet reads {FORMAT}; upgrade jaxdet")


def read_manifest(index: Path) -> Manifest:
    path = index / MANIFEST
    if not path.is_file():
        raise JaxdetError(f"{index}: not an index; make one with `jaxdet index FOLDER --out {index}`")
    try:
        fields = json.loads(path.read_bytes())
        check_format(index, fields.pop("format"))
        return Manifest(IndexSettings(**fields.pop("settings")), **fields)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise JaxdetError(f"{path}: is damaged, or not the manifest of a jaxdet index") from error


def write_manifest(index: Path, manifest: Manifest) -> None:
    with atomic_path(index / MANIFEST) as scratch:
        scratch.write_text(json.dumps({"format": FORMAT, **asdict(manifest)}, indent=2) + "\n")


def read_folders(index: Path) -> dict[str, int]:
    """The footage's folders as the last run saw them. Knowing none is safe: then no empty one loses its shots."""
    try:
        return dict(json.loads((index / _FOLDERS).read_bytes())["folders"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}


def write_folders(index: Path, folders: dict[str, int]) -> None:
    with atomic_path(index / _FOLDERS) as scratch:
        scratch.write_text(json.dumps({"format": FORMAT, "folders": folders}) + "\n")


@contextmanager
def locked(index: Path, part: str, wait_seconds: float) -> Iterator[None]:
    """Be the only writer of a part of an index. The system frees the lock of a killed process."""
    try:
        held = FileLock(index / f".{part}.lock").acquire(wait_seconds)
    except Timeout:
        raise JaxdetError(f"{index}: another jaxdet is writing its {part}; try again when that has finished") from None
    with held:
        yield
