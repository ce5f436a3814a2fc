"""Replacing a folder of our own files in one step, without touching anyone else's."""

import ctypes
import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from jaxdet.errors import JaxdetError
from jaxdet.files import scratch_beside

_MANIFEST = ".jaxdet-files"
_LABEL_SUFFIXES = (".txt", ".xml")
_AT_CURRENT_FOLDER, _RENAME_EXCHANGE = -100, 2


def others_files(folder: Path) -> list[Path]:
    """What an existing output folder holds that we did not write. Raises if our files cannot join it."""
    if not folder.exists():
        return []
    if not folder.is_dir() or folder.samefile(Path()):
        raise JaxdetError(f"{folder}: this format is a folder of its own; choose another --out")
    try:
        ours = {_MANIFEST, *json.loads((folder / _MANIFEST).read_bytes())["files"]}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        ours = set()
    others = [path for path in folder.iterdir() if path.name not in ours]
    for path in others:
        if path.is_dir() or path.suffix.lower() in _LABEL_SUFFIXES and any(map(str.isdigit, path.stem)):
            raise JaxdetError(f"{folder}: holds {path.name}, which jaxdet did not write; choose another --out")
    return others


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Make `folder` hold these files in place of those that we wrote there before."""
    others = others_files(folder)
    for name in files:
        if Path(name).name != name or "\0" in name or name in (path.name for path in others):
            raise JaxdetError(f"{folder}: cannot write a file named {name} there")
    folder = folder.resolve()
    with scratch_beside(folder) as scratch:
        (fresh := scratch / "unfinished").mkdir()
        for name, content in {**files, _MANIFEST: json.dumps({"version": 1, "files": list(files)}).encode()}.items():
            (fresh / name).write_bytes(content)
        for path in others:
            shutil.copy2(path, fresh, follow_symlinks=False)
        if not folder.exists():
            fresh.rename(folder)
        elif not _exchange(fresh, folder):
            folder.rename(old := scratch / "old")
            try:
                fresh.rename(folder)
            except BaseException:
                old.rename(folder)
                raise


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, which only Linux can."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if os.name == "posix" else None
    here = _AT_CURRENT_FOLDER
    return rename is not None and rename(here, bytes(first), here, bytes(second), _RENAME_EXCHANGE) == 0
