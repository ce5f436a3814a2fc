"""Adapt an object detector to one video without labels, and search video archives by concept."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxdet.boxes import Detections as Detections
    from jaxdet.errors import JaxdetError as JaxdetError
    from jaxdet.jobs.evaluate_ranking import evaluate_ranking as evaluate_ranking
    from jaxdet.jobs.shots import find_shots as find_shots

__version__ = "0.1.0"

# Resolved on first use, so that `--help` and the commands that need no JAX do not import it.
_HOMES = {
    "Detections": "jaxdet.boxes",
    "JaxdetError": "jaxdet.errors",
    "find_shots": "jaxdet.jobs.shots",
    "evaluate_ranking": "jaxdet.jobs.evaluate_ranking",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxdet' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
