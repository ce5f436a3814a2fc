"""Reading the table of shots. No name ever goes into a Lance filter: rows are chosen by number."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa

from jaxdet.errors import JaxdetError
from jaxdet.files import natural_key
from jaxdet.index.catalogue import Catalogue, Rows
from jaxdet.store.manifest import read_manifest

TABLE = "shots.lance"
# Each row also has one fixed-size list for each feature.
DESCRIPTION = pa.schema(
    {
        "file": pa.string(),
        "video": pa.string(),
        "start": pa.float64(),
        "end": pa.float64(),
        "keyframe": pa.float64(),
        "thumbnail": pa.large_binary(),
        "reading": pa.int64(),  # Shared by the rows from one reading of one file.
        "size": pa.int64(),
        "modified": pa.int64(),
        "damage": pa.string(),
    }
)


@contextmanager
def explained(index: Path, verb: str) -> Iterator[None]:
    """Lance reports a full disk or a damaged file as either class, with the lines of its own source."""
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0].split(", /")[0].split(", location:")[0]
        raise JaxdetError(f"{index}: cannot {verb} the table of shots: {cause}") from error


class Shots:
    """An index's shots as they were when it was opened, in the order of their files' names and their times."""

    def __init__(self, index: Path) -> None:
        self.index, self.manifest = index, read_manifest(index)
        with explained(index, "read"):
            version = self.manifest.table_version
            self._dataset = lance.dataset((index / TABLE).absolute(), version) if version else None

    def __len__(self) -> int:
        return len(self.catalogue)

    def scan(self, columns: list[str]) -> pa.Table:
        """Whole columns of `DESCRIPTION`, in the order of storage."""
        with explained(self.index, "read"):
            return (
                DESCRIPTION.empty_table().select(columns) if self._dataset is None else self._dataset.to_table(columns)
            )

    @cached_property
    def _listing(self) -> tuple[Catalogue, Rows]:
        table = self.scan(["file", "video", "start", "end", "keyframe"])
        (files, file), (videos, video) = (_numbered(table[name]) for name in ("file", "video"))
        times = [table[name].to_numpy() for name in ("start", "end", "keyframe")]
        order = np.lexsort((times[0], file, video))
        return Catalogue(files, videos, *(column[order] for column in (file, video, *times))), order

    @property
    def catalogue(self) -> Catalogue:
        return self._listing[0]

    def _take(self, columns: Sequence[str], rows: Rows) -> pa.Table:
        assert self._dataset is not None
        with explained(self.index, "read"):
            return self._dataset.take(pa.array(self._listing[1][rows]), list(columns))

    def features(self, columns: Sequence[str], rows: Rows) -> dict[str, np.ndarray]:
        """A matrix for each column, with a line for each of `rows`."""
        table = self._take(columns, rows).combine_chunks()
        return {name: table[name].chunk(0).flatten().to_numpy().reshape(len(rows), -1) for name in columns}

    def thumbnail(self, row: int) -> bytes:
        """A JPEG."""
        return self._take(["thumbnail"], np.array([row]))["thumbnail"][0].as_py()

    def source(self, file: str) -> Path | None:
        """Where an indexed file is now, if it can be found."""
        inside = not Path(file).is_absolute() and ".." not in Path(file).parts
        places = (folder / file for folder in self.manifest.folders(self.index))
        return next((path for path in places if inside and path.is_file()), None)


def _numbered(column: pa.ChunkedArray) -> tuple[list[str], Rows]:
    """The distinct names in natural order, and each row's position among them."""
    encoded = column.combine_chunks().dictionary_encode()
    names = encoded.dictionary.to_pylist()
    order = sorted(range(len(names)), key=lambda number: natural_key(names[number]))
    return [names[number] for number in order], np.argsort(order)[encoded.indices.to_numpy()]
