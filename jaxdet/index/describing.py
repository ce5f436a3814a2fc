"""From keyframes to stored features, by a backbone and a detector."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import jax
import numpy as np
from jaxtyping import Array
from PIL import Image

from jaxdet.hardware import calls_at_once, on_cpu
from jaxdet.index import features, objects
from jaxdet.index.pooling import box_features, pool_boxes
from jaxdet.models import siglip
from jaxdet.models.batching import Batched
from jaxdet.models.detr import Detr
from jaxdet.models.pixels import Picture, Pictures, resize
from jaxdet.models.resnet import ResNet
from jaxdet.parallel import side_by_side

# Each shape compiles once, so pictures are stretched a little. 480 is the least side that DETR was trained on.
_CANVASES = ((736, 416), (640, 480), (544, 544), (480, 640), (416, 736))
_RESNET_INPUT = (224, 224)
_CPU_CHUNK, _ACCELERATOR_CHUNK = 4, 64
_CPU_CHUNKS_AT_ONCE = 2

Description = dict[str, np.ndarray]


def _detect(model: Detr, images: Pictures) -> tuple[Array, Array, Array]:
    output = model(images)
    xyxy = output.xyxy.clip(0, 1)
    return xyxy, output.scores, siglip.unit(jax.vmap(box_features)(output.maps[-1], xyxy))


def _resnet_embedding(model: ResNet, images: Pictures) -> Array:
    return model(images).pooled


_pool_boxes = jax.jit(jax.vmap(pool_boxes))
_pool_tokens = jax.jit(siglip.ImageTower.pool)


def _canvas(picture: Picture) -> tuple[int, int]:
    return min(_CANVASES, key=lambda size: abs(math.log(size[0] / size[1] * picture.shape[1] / picture.shape[0])))


class Describer:
    """Call it with pictures, to get each one's columns in the same order."""

    def __init__(self, backbone: siglip.ImageTower | ResNet, detector: Detr) -> None:
        self.classes = list(detector.class_names.values())
        self._class_ids = list(detector.class_names)
        self._backbone = backbone
        self._detect = Batched(_detect, detector)
        self._embed = Batched(
            _resnet_embedding if isinstance(backbone, ResNet) else siglip.ImageTower.__call__, backbone
        )
        self._chunk = _CPU_CHUNK if on_cpu() else _ACCELERATOR_CHUNK

    def __call__(self, pictures: Iterable[Picture]) -> Iterator[Description]:
        source = iter(pictures)
        chunks = iter(lambda: list(islice(source, self._chunk)), [])
        return chain.from_iterable(side_by_side(self._describe, chunks, calls_at_once(_CPU_CHUNKS_AT_ONCE)))

    def _describe(self, chunk: Sequence[Picture]) -> list[Description]:
        descriptions, regions = zip(*self.detect(chunk), strict=True)
        return [found | more for found, more in zip(descriptions, self._embeddings(chunk, regions), strict=True)]

    def detect(self, chunk: Sequence[Picture]) -> list[tuple[Description, np.ndarray]]:
        """The detector's columns, and the regions to embed."""
        order = sorted(range(len(chunk)), key=lambda at: _canvas(chunk[at]))
        found = dict(zip(order, self._detect(resize(chunk[at], _canvas(chunk[at])) for at in order), strict=True))
        boxes, every_score, vectors = zip(*(found[at] for at in range(len(chunk))), strict=True)
        masks = [np.ones(len(xyxy), bool) for xyxy in boxes]
        aspects = [picture.shape[1] / picture.shape[0] for picture in chunk]
        pooled = np.asarray(_pool_boxes(*map(self._filled, (vectors, boxes, masks, aspects))))
        results = []
        for xyxy, scores, own in zip(
            boxes, (scores[:, self._class_ids] for scores in every_score), pooled, strict=False
        ):
            regions = objects.choose_regions(xyxy, scores)
            columns = dict(zip(features.POOLED, features.encode_directions(own), strict=True))
            results.append((columns | objects.summarise(xyxy, scores, regions), xyxy[regions]))
        return results

    def _filled(self, rows: Sequence[Any]) -> np.ndarray:
        """A whole chunk, so that the last one does not compile again."""
        return np.stack([*rows, *[rows[0]] * (self._chunk - len(rows))])

    def _embeddings(self, chunk: Sequence[Picture], regions: Sequence[np.ndarray]) -> list[Description]:
        if isinstance(self._backbone, ResNet):
            vectors = self._embed(resize(picture, _RESNET_INPUT, Image.Resampling.BICUBIC) for picture in chunk)
            return [{features.IMAGE: features.encode_directions(vector)} for vector in vectors]
        images, tokens = zip(*self._embed(map(self._backbone.prepare, chunk)), strict=True)
        masks = [objects.coverage(boxes, *tokens[0].shape[:2]) for boxes in regions]
        # Attending to a box's patches alone costs almost nothing, and ranks better than embedding a small crop.
        parts = np.asarray(_pool_tokens(self._backbone, self._filled(tokens), self._filled(masks)))
        return [
            {
                features.IMAGE: features.encode_directions(image),
                features.REGIONS: features.encode_directions(part),
            }
            for image, part in zip(images, parts, strict=False)
        ]
