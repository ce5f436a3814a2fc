"""Changing the table of shots. Readers see nothing until the manifest names the new version, so a kill is harmless."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import lance
import numpy as np
import pyarrow as pa

from jaxdet.errors import JaxdetError
from jaxdet.store.manifest import MANIFEST, IndexSettings, Manifest, locked, read_manifest, write_manifest
from jaxdet.store.shots import DESCRIPTION, TABLE, Shots, explained

_ROWS_IN_MEMORY = 1024
_SMALL_FRAGMENT_ROWS = 256
_FRAGMENTS_WORTH_MERGING = 16
_SAVE_SECONDS = 2.0
_SAVE_SHARE = 0.02  # Of the run so far: a run of days must not leave a fragment every few seconds.


class StoredFile(NamedTuple):
    reading: int
    size: int
    modified: int
    damage: str


class Writer:
    """Add a file's shots, then `keep` or `discard` them. They replace the file's older shots in one step."""

    def __init__(self, index: Path) -> None:
        stored = Shots(index)
        self.index, self.manifest = index, stored.manifest
        table = stored.scan(["file", *StoredFile._fields])
        latest = table.group_by("file").aggregate([(name, "max") for name in StoredFile._fields])
        columns = (latest[f"{name}_max"].to_pylist() for name in StoredFile._fields)
        self.files = dict(zip(latest["file"].to_pylist(), map(StoredFile, *columns), strict=True))
        self._reading = max((file.reading for file in self.files.values()), default=0) + 1
        self._rows: list[dict[str, Any]] = []
        self._dropped: list[int] = []
        self._began = self._saved = time.monotonic()
        self._dataset = self._recover() if self.manifest.table_version else None

    def _recover(self) -> lance.LanceDataset:
        """Undo what a killed writer left, and free older versions now that their readers have had time to finish."""
        with explained(self.index, "write"):
            dataset = lance.dataset((self.index / TABLE).absolute(), self.manifest.table_version)
            if dataset.latest_version != dataset.version:
                dataset.restore()
                self._publish(dataset)
            dataset.cleanup_old_versions(timedelta(0), delete_unverified=True)
        return dataset

    def add(self, description: Mapping[str, Any], features: Mapping[str, np.ndarray]) -> None:
        if len(self._rows) >= _ROWS_IN_MEMORY:
            self._append()
        self._rows.append({**description, "reading": self._reading, "damage": "", "features": features})

    def keep(self, damage: str = "") -> None:
        last = self._rows[-1]
        last["damage"] = damage
        self.remove(last["file"])
        self.files[last["file"]] = StoredFile(*(last[name] for name in StoredFile._fields))
        self._reading += 1
        if time.monotonic() - self._saved > max(_SAVE_SECONDS, _SAVE_SHARE * (self._saved - self._began)):
            self.save()

    def discard(self) -> None:
        if self._rows and self._rows[-1]["reading"] == self._reading:
            self._dropped.append(self._reading)
            self._reading += 1

    def remove(self, file: str) -> None:
        if file in self.files:
            self._dropped.append(self.files.pop(file).reading)

    def save(self) -> None:
        self._append()
        if self._dataset is not None:
            with explained(self.index, "write"):
                if self._dropped:
                    self._dataset.delete(f"reading IN ({', '.join(map(str, self._dropped))})")
            self._publish(self._dataset)
        self._dropped, self._saved = [], time.monotonic()

    def finish(self) -> None:
        """Save, and merge the small fragments that saving often leaves."""
        self.save()
        if self._dataset is not None:
            with explained(self.index, "write"):
                sizes = [fragment.count_rows() for fragment in self._dataset.get_fragments()]
                if sum(size < _SMALL_FRAGMENT_ROWS for size in sizes) >= _FRAGMENTS_WORTH_MERGING:
                    self._dataset.optimize.compact_files(target_rows_per_fragment=_SMALL_FRAGMENT_ROWS, num_threads=1)
            self._publish(self._dataset)

    def _append(self) -> None:
        if not self._rows:
            return
        table = pa.Table.from_pylist(self._rows, DESCRIPTION)
        for name in self._rows[0]["features"]:
            values = np.stack([row["features"][name].ravel() for row in self._rows])
            table = table.append_column(name, pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1]))
        with explained(self.index, "write"):
            mode = "overwrite" if self._dataset is None and (self.index / TABLE).exists() else "create"
            target = (self.index / TABLE).absolute() if self._dataset is None else self._dataset
            self._dataset = lance.write_dataset(table, target, mode=mode if self._dataset is None else "append")
        self._rows = []

    def _publish(self, dataset: lance.LanceDataset) -> None:
        if dataset.version != self.manifest.table_version:
            self.manifest = replace(self.manifest, table_version=dataset.version)
            write_manifest(self.index, self.manifest)

    def move_to(self, folder: Path) -> None:
        moved = Manifest.of(self.index, folder, self.manifest.settings, self.manifest.table_version)
        if moved != self.manifest:
            write_manifest(self.index, moved)
            self.manifest = moved


@contextmanager
def writing(index: Path, folder: Path, settings: IndexSettings) -> Iterator[Writer]:
    """Open an index as its only writer, or start one in an empty folder."""
    index.mkdir(parents=True, exist_ok=True)
    if not (index / MANIFEST).exists() and any(not path.name.startswith(".") for path in index.iterdir()):
        raise JaxdetError(f"{index}: holds other files and no index; choose a new or empty folder for --out")
    with locked(index, "shots", wait_seconds=0):
        if not (index / MANIFEST).exists():
            write_manifest(index, Manifest.of(index, folder, settings))
        for name, made_with in asdict(read_manifest(index).settings).items():
            if made_with != (asked := getattr(settings, name)):
                raise JaxdetError(f"{index}: was made with {name} {made_with}, not {asked}; use that or another --out")
        writer = Writer(index)
        yield writer
        writer.finish()
