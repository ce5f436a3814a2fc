"""Listing files, and writing them so that neither a crash nor a slip of the hand loses anything."""

import os
import re
import shutil
import zlib
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from jaxdet.errors import JaxdetError


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A hidden folder in which to build `path`. It takes the place of any that a killed run left for the same name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".partial-{zlib.crc32(os.fsencode(path.name)):08x}-"
    for abandoned in path.parent.glob(f"{prefix}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    try:
        with TemporaryDirectory(prefix=prefix, dir=path.parent) as folder:
            yield Path(folder)
    except OSError as error:
        # A full disk names no file, and the user knows nothing of the scratch one.
        if error.errno and (error.filename is None or prefix in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write. It becomes `path` only if the block finishes."""
    refuse_folder(path)
    with scratch_beside(path) as folder:
        scratch = folder / f"unfinished{path.suffix}"
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)


def refuse_folder(path: Path) -> None:
    if path.is_dir():
        raise JaxdetError(f"{path}: is a folder, but a file is to be written there")


def refuse_overwrite(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    """Raise if an output is an input under any name, or is a folder that holds one."""
    sources = [source for source in inputs if source is not None and source.exists()]
    for output in outputs:
        # Resolved first, because `new/../input` names an input before `new` exists.
        if (target := output.resolve()).exists():
            for source in sources:
                if any(target.samefile(place) for place in (source, *source.resolve().parents)):
                    raise JaxdetError(f"{output}: writing here would replace the input {source}; choose another --out")


def visible_files(folder: Path, suffixes: Container[str]) -> list[Path]:
    """A folder's files with one of these lower-case suffixes, without hidden ones such as macOS's `._1.jpg`."""
    return [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in suffixes and not path.name.startswith(".") and path.is_file()
    ]


def natural_key(path: Path | str) -> tuple[list[int | str], str]:
    """Sorts `2.jpg` before `10.jpg`."""
    parts = re.split(r"(\d{1,100})", str(path).casefold())
    return [int(part) if odd % 2 else part for odd, part in enumerate(parts)], str(path)
