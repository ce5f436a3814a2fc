"""Adapt an object detector to one video without labels, and search video archives by concept."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxdet.boxes import Detections as Detections
    from jaxdet.errors import JaxdetError as JaxdetError

__version__ = "0.1.0"

# Resolved on first use, so that `--help` and the commands that need no JAX do not import it.
_HOMES = {
    "Detections": "jaxdet.boxes",
    "JaxdetError": "jaxdet.errors",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxdet' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
