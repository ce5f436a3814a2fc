"""Adapt an object detector to one video without labels, and search video archives by concept."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxdet.boxes import Detections as Detections
    from jaxdet.errors import JaxdetError as JaxdetError
    from jaxdet.formats import ReadOptions as ReadOptions
    from jaxdet.formats import read_boxes as read_boxes
    from jaxdet.formats import write_boxes as write_boxes
    from jaxdet.jobs.adapt import adapt_video as adapt_video
    from jaxdet.jobs.adapt_folder import adapt_folder as adapt_folder
    from jaxdet.jobs.convert import convert as convert
    from jaxdet.jobs.demo import demo as demo
    from jaxdet.jobs.detect import detect as detect
    from jaxdet.jobs.evaluate import evaluate as evaluate
    from jaxdet.jobs.evaluate_ranking import evaluate_ranking as evaluate_ranking
    from jaxdet.jobs.index import build_index as build_index
    from jaxdet.jobs.learn import learn as learn
    from jaxdet.jobs.rank import rank as rank
    from jaxdet.jobs.render import render as render
    from jaxdet.jobs.search import search as search
    from jaxdet.jobs.serve import serve_index as serve_index
    from jaxdet.jobs.shots import find_shots as find_shots
    from jaxdet.media.video import open_video as open_video

__version__ = "0.1.0"

# Resolved on first use, so that `--help` and the commands that need no JAX do not import it.
_HOMES = {
    "Detections": "jaxdet.boxes",
    "JaxdetError": "jaxdet.errors",
    "ReadOptions": "jaxdet.formats",
    "read_boxes": "jaxdet.formats",
    "write_boxes": "jaxdet.formats",
    "open_video": "jaxdet.media.video",
    "adapt_video": "jaxdet.jobs.adapt",
    "adapt_folder": "jaxdet.jobs.adapt_folder",
    "detect": "jaxdet.jobs.detect",
    "demo": "jaxdet.jobs.demo",
    "convert": "jaxdet.jobs.convert",
    "render": "jaxdet.jobs.render",
    "evaluate": "jaxdet.jobs.evaluate",
    "find_shots": "jaxdet.jobs.shots",
    "evaluate_ranking": "jaxdet.jobs.evaluate_ranking",
    "build_index": "jaxdet.jobs.index",
    "learn": "jaxdet.jobs.learn",
    "rank": "jaxdet.jobs.rank",
    "search": "jaxdet.jobs.search",
    "serve_index": "jaxdet.jobs.serve",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxdet' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
