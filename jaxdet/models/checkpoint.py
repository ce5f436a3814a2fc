"""Reading a checkpoint: JSON settings and safetensors weights. Nothing is unpickled."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from jax.typing import DTypeLike
from safetensors import SafetensorError, safe_open

from jaxdet.errors import JaxdetError
from jaxdet.hardware import compute_dtype, on_cpu
from jaxdet.models.hub import model_file


def damaged(path: Path, error: Exception) -> JaxdetError:
    return JaxdetError(f"{path}: damaged or incomplete ({error}); delete it and fetch it again")


def read_settings(model: str | Path, name: str = "config.json") -> dict[str, Any]:
    path = model_file(model, name)
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise damaged(path, error) from None


def require(model: str | Path, config: Mapping[str, Any], **supported: object) -> None:
    """Refuse a config that sets any of these keys otherwise, as its model would load and give wrong results."""
    for key, value in supported.items():
        if config.get(key, value) != value:
            raise JaxdetError(f"{model}: its {key} is {config[key]!r}, where {value!r} is needed")


@dataclass(frozen=True)
class Weights:
    """The tensors under one prefix of a checkpoint. Only those that are asked for are read from disk."""

    path: Path
    file: Any
    stored_names: Mapping[str, str]
    dtype: np.dtype
    """The type in which layers built from these weights multiply."""
    prefix: str = ""

    @classmethod
    def open(cls, model: str | Path, dtype: DTypeLike, renames: Mapping[str, str]) -> "Weights":
        """`renames` maps patterns to replacements, applied in order to the stored names."""
        if np.dtype(dtype) == np.int8 and not on_cpu():
            raise JaxdetError("int8 is for CPUs only; on an accelerator use bfloat16")
        path = model_file(model, "model.safetensors")
        try:
            file = safe_open(path, framework="numpy")
        except SafetensorError as error:
            raise damaged(path, error) from None
        names = stored = file.keys()
        for pattern, replacement in renames.items():
            names = [re.sub(pattern, replacement, name) for name in names]
        return cls(path, file, dict(zip(names, stored, strict=True)), np.dtype(dtype))

    @property
    def float_dtype(self) -> np.dtype:
        """The type for layers that stay floating-point when the others are bytes."""
        return compute_dtype() if self.dtype == np.int8 else self.dtype

    def in_type(self, dtype: DTypeLike) -> "Weights":
        return replace(self, dtype=np.dtype(dtype))

    def __truediv__(self, name: str | int) -> "Weights":
        return replace(self, prefix=f"{self.prefix}{name}.")

    def __contains__(self, name: str) -> bool:
        full = self.prefix + name
        return full in self.stored_names or any(other.startswith(f"{full}.") for other in self.stored_names)

    def __getitem__(self, name: str) -> np.ndarray:
        return np.asarray(self.file.get_tensor(self._stored(name)), np.float32)

    def rows(self, name: str, rows: np.ndarray) -> np.ndarray:
        """Some rows of a matrix, without reading the rest."""
        table = self.file.get_slice(self._stored(name))
        distinct, positions = np.unique(rows, return_inverse=True)
        return np.concatenate([table[row : row + 1] for row in distinct.tolist()], dtype=np.float32)[positions]

    def numbered(self) -> list["Weights"]:
        """The children 0, 1, 2 and so on. There is at least one, so that a missing list is reported."""
        count = 1
        while str(count) in self:
            count += 1
        return [self / index for index in range(count)]

    def _stored(self, name: str) -> str:
        if self.prefix + name not in self.stored_names:
            raise JaxdetError(f"{self.path}: has no tensor {self.prefix}{name}, so it is not the model expected")
        return self.stored_names[self.prefix + name]
