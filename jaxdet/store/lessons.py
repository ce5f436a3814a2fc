"""What an index knows beside its shots: its vocabulary, labels, marks and concepts. Each file is replaced whole."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from jaxdet.errors import JaxdetError
from jaxdet.files import atomic_path
from jaxdet.index.concepts import Concept
from jaxdet.index.labels import Label
from jaxdet.index.queries import Vocabulary
from jaxdet.index.scoring import Scorer
from jaxdet.store.manifest import FORMAT, check_format

VOCABULARY, CONCEPTS = "vocabulary.safetensors", "concepts.safetensors"
SHEETS, MARKS = "labels.json", "marks.json"


@contextmanager
def _whole(path: Path) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise JaxdetError(
            f"{path}: is damaged; restore it from a copy, or delete it and start that part again"
        ) from error


def _write(path: Path, content: bytes) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def _wrap(content: object) -> str:
    return json.dumps({"format": FORMAT, "content": content})


def _unwrap(path: Path, text: str | bytes) -> Any:
    document = json.loads(text)
    check_format(path, document["format"])
    return document["content"]


def _read_arrays(path: Path) -> tuple[Any, dict[str, np.ndarray]]:
    with safe_open(path, "numpy") as file:
        return _unwrap(path, file.metadata()["jaxdet"]), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


def _write_arrays(path: Path, content: object, arrays: Mapping[str, np.ndarray]) -> None:
    dense = {name: np.ascontiguousarray(values, np.float32) for name, values in arrays.items()}
    _write(path, save(dense, {"jaxdet": _wrap(content)}))


def read_vocabulary(index: Path) -> Vocabulary:
    with _whole(index / VOCABULARY):
        classes, arrays = _read_arrays(index / VOCABULARY)
        return Vocabulary(classes, arrays.get("vectors"))


def write_vocabulary(index: Path, vocabulary: Vocabulary) -> None:
    _write_arrays(
        index / VOCABULARY, vocabulary.classes, {} if vocabulary.vectors is None else {"vectors": vocabulary.vectors}
    )


def read_concepts(index: Path) -> dict[str, Concept]:
    if not (index / CONCEPTS).exists():
        return {}
    with _whole(index / CONCEPTS):
        entries, arrays = _read_arrays(index / CONCEPTS)
        concepts = {}
        for number, entry in enumerate(entries):
            linear, match = (
                {column: arrays[f"{number}/{part}/{column}"] for column in entry.pop(part)}
                for part in ("linear", "match")
            )
            name = entry.pop("name")
            concepts[name] = Concept(Scorer(arrays[f"{number}/bias"], linear, match), **entry)
        return concepts


def write_concepts(index: Path, concepts: Mapping[str, Concept]) -> None:
    entries, arrays = [], {}
    for number, (name, concept) in enumerate(concepts.items()):
        entry: dict[str, Any] = {"name": name} | vars(concept)
        arrays[f"{number}/bias"], *parts = entry.pop("scorer")
        for part, columns in zip(("linear", "match"), parts, strict=True):
            entry[part] = list(columns)
            arrays |= {f"{number}/{part}/{column}": values for column, values in columns.items()}
        entries.append(entry)
    _write_arrays(index / CONCEPTS, entries, arrays)


def _read_json(path: Path) -> list:
    return _unwrap(path, path.read_bytes()) if path.exists() else []


def read_sheets(index: Path) -> list[list[Label]]:
    with _whole(index / SHEETS):
        return [[Label(*row) for row in sheet] for sheet in _read_json(index / SHEETS)]


def write_sheets(index: Path, sheets: list[list[Label]]) -> None:
    _write(index / SHEETS, _wrap(sheets).encode())


def read_marks(index: Path) -> list[Label]:
    with _whole(index / MARKS):
        return [Label(*row) for row in _read_json(index / MARKS)]


def write_marks(index: Path, marks: list[Label]) -> None:
    _write(index / MARKS, _wrap(marks).encode())
