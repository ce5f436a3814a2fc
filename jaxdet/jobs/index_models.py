"""Which models an index uses, by the names that people give, and loading them. The last that were used stay loaded."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from jaxdet.index.describing import Describer
from jaxdet.index.queries import Embedder
from jaxdet.models.checkpoint import read_settings
from jaxdet.models.detr import DETR, load_detr
from jaxdet.models.resnet import RESNET50, load_resnet
from jaxdet.models.siglip import SIGLIP, load_image_tower
from jaxdet.models.siglip_text import load_text_embedder
from jaxdet.store.manifest import IndexSettings

_TEXTS_KEPT = 4096
_SHORT_NAMES = {"siglip2": SIGLIP, "siglip": "google/siglip-base-patch16-224", "resnet50": RESNET50}


def choose_settings(
    stored: IndexSettings | None, backbone: str | None, detector: str | None, keyframes: bool | None
) -> IndexSettings:
    """What is left out comes from the stored settings, or else from the defaults."""
    base = stored or IndexSettings(SIGLIP, DETR, keyframes=False)
    return IndexSettings(
        _full_name(backbone) if backbone else base.backbone,
        _full_name(detector) if detector else base.detector,
        base.keyframes if keyframes is None else keyframes,
    )


def _full_name(model: str) -> str:
    return _SHORT_NAMES.get(str(model)) or str(Path(model).resolve() if Path(model).is_dir() else model)


def _is_resnet(model: str) -> bool:
    return read_settings(model).get("model_type") == "resnet"


@lru_cache(1)
def load_describer(settings: IndexSettings) -> Describer:
    backbone = load_resnet(settings.backbone) if _is_resnet(settings.backbone) else load_image_tower(settings.backbone)
    return Describer(backbone, load_detr(settings.detector))


def new_embedder(settings: IndexSettings) -> Embedder | None:
    return None if _is_resnet(settings.backbone) else load_text_embedder(settings.backbone)


@lru_cache(1)
def load_embedder(settings: IndexSettings) -> Embedder | None:
    if (embed := new_embedder(settings)) is None:
        return None
    # Every mark asks for every concept's name again.
    remembered = lru_cache(_TEXTS_KEPT)(lambda text: embed([text]))
    return lambda texts: np.concatenate(list(map(remembered, texts)))
