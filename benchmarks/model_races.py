"""DETR, SigLIP's image tower and ResNet-50 beside transformers and ONNX Runtime, from bytes on the host to results.

JAXDET_RANDOM_WEIGHTS=1 builds the same architectures with random weights, for a machine with no network.
JAXDET_TORCH_COMPILE=1 also tries `torch.compile`, which takes minutes.
"""

import copy
import io
import json
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import jax
import numpy as np
import torch
import transformers
from harness import Contender, Race, scratch_folder
from scipy.ndimage import gaussian_filter
from streams import STREAMS, in_streams

from jaxdet.hardware import fastest_dtype, on_cpu
from jaxdet.models import DETR
from jaxdet.models.batching import Batched
from jaxdet.models.detr import load_detr
from jaxdet.models.pixels import Normalisation
from jaxdet.models.resnet import RESNET50, load_resnet
from jaxdet.models.siglip import SIGLIP, load_image_tower

RANDOM_WEIGHTS = bool(os.environ.get("JAXDET_RANDOM_WEIGHTS"))
TORCH_COMPILE = bool(os.environ.get("JAXDET_TORCH_COMPILE"))
ACCELERATOR_IMAGES, ACCELERATOR_BATCHES = 448, (16, 64)
SMALLEST_COSINE = 0.97
NOTES = {"weights": "random" if RANDOM_WEIGHTS else "pretrained", "input": "synthetic"}


class Peer(torch.nn.Module):
    """A model of transformers', from NHWC bytes to the output that is compared."""

    def __init__(self, model: torch.nn.Module, normalise: Normalisation, read: Callable[[Any], torch.Tensor]) -> None:
        super().__init__()
        self.model, self.read = model, read
        self.register_buffer("mean", torch.tensor(normalise.mean) * 255)
        self.register_buffer("std", torch.tensor(normalise.std) * 255)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        pixels = (images.to(self.mean.dtype) - self.mean) / self.std
        return self.read(self.model(pixel_values=pixels.permute(0, 3, 1, 2))).float()


@dataclass(frozen=True)
class Entry:
    ours: Any
    read_ours: Callable[[Any, jax.Array], jax.Array]
    peer: Peer
    height_width: tuple[int, int]
    cpu_images: int
    cpu_batches: tuple[int, ...]


def detr() -> Race:
    ours, theirs = _pair(load_detr, DETR, transformers.DetrForObjectDetection)
    peer = Peer(theirs, ours.backbone.normalise, lambda out: torch.cat([out.logits, out.pred_boxes], -1))

    def read(model: Any, images: jax.Array) -> jax.Array:
        out = model(images)
        low, high = out.xyxy[..., :2], out.xyxy[..., 2:]
        return jax.numpy.concatenate([out.logits, (low + high) / 2, high - low], -1)

    return _race(Entry(ours, read, peer, (576, 768), 16, (1, 2)))


def siglip() -> Race:
    ours, theirs = _pair(load_image_tower, SIGLIP, transformers.SiglipModel)
    peer = Peer(theirs.vision_model, ours.normalise, lambda out: out.pooler_output)
    return _race(Entry(ours, lambda model, x: model(x).embedding, peer, (224, 224), 64, (1, 4, 8)))


def resnet() -> Race:
    ours, theirs = _pair(load_resnet, RESNET50, transformers.ResNetModel)
    peer = Peer(theirs, ours.normalise, lambda out: out.pooler_output.flatten(1))
    return _race(Entry(ours, lambda model, x: model(x).pooled, peer, (224, 224), 64, (1, 4, 16)))


@cache
def checkpoint(name: str) -> str:
    """The model's name on the Hub or, for random weights, a folder with the same architecture."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if not RANDOM_WEIGHTS:
        return name
    torch.manual_seed(0)
    folder, preprocessor = scratch_folder(), {}
    if name == DETR:
        backbone = transformers.ResNetConfig(out_features=["stage4"])
        model = transformers.DetrForObjectDetection(transformers.DetrConfig(backbone_config=backbone, num_labels=91))
    elif name == SIGLIP:
        model = transformers.SiglipModel(transformers.SiglipConfig(text_config={"num_hidden_layers": 1}))
        preprocessor = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    else:
        model = transformers.ResNetModel(transformers.ResNetConfig())
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    return str(folder)


def _pair(load: Callable[[str], Any], name: str, kind: Any) -> tuple[Any, Any]:
    return load(checkpoint(name)), kind.from_pretrained(checkpoint(name)).eval()


def _race(entry: Entry) -> Race:
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(2, *entry.height_width, 3)), (0, 4, 4, 0))
    pictures = (128 + 50 * noise / noise.std()).clip(0, 255).astype(np.uint8)
    images = pictures[np.arange(entry.cpu_images if on_cpu() else ACCELERATOR_IMAGES) % 2]
    run = Batched(entry.read_ours, entry.ours)
    ours = Contender("jaxdet", fastest_dtype().name, lambda: np.stack(list(run(images))), len(images))
    batches = entry.cpu_batches if on_cpu() else ACCELERATOR_BATCHES
    return Race(ours, _peers(entry.peer.eval(), images, batches), _agree, NOTES)


def _agree(ours: np.ndarray, theirs: np.ndarray) -> None:
    a, b = ours[0].ravel().astype(float), theirs[0].ravel().astype(float)
    cosine = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
    assert cosine >= SMALLEST_COSINE, f"outputs differ: cosine {cosine:.4f}"


def _peers(peer: Peer, images: np.ndarray, batches: Sequence[int]) -> Iterator[Contender]:
    device = "cpu" if on_cpu() else "cuda"
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("highest" if on_cpu() else "high")
    for name in ("float32", "bfloat16"):
        model = copy.deepcopy(peer).to(device, getattr(torch, name), memory_format=torch.channels_last)
        variants = [("eager", model, streams) for streams in STREAMS]
        if TORCH_COMPILE and name == "bfloat16":
            variants.append(("compiled", torch.compile(model, dynamic=False, options={"freezing": True}), 1))
        for batch in batches:
            given = torch.from_numpy(images[: 2 * batch]) if on_cpu() else torch.from_numpy(images).pin_memory()
            for mode, variant, streams in variants:
                run = partial(_run_torch, variant, given.split(batch), device, streams)
                setting = f"{mode}, channels last, batch {batch}, {streams} at once"
                yield Contender(f"torch-{name}", setting, run, len(given))
    if on_cpu():
        yield from _onnx_peers(peer, images, batches)


def _run_torch(model: Any, batches: Sequence[torch.Tensor], device: str, streams: int) -> np.ndarray:
    outputs = in_streams(lambda batch: model(batch.to(device, non_blocking=True)), batches, streams)
    return torch.cat(list(outputs)).cpu().numpy()


def _onnx_peers(peer: Peer, images: np.ndarray, batches: Sequence[int]) -> Iterator[Contender]:
    import onnxruntime

    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        example = (torch.from_numpy(images[:1]),)
        torch.onnx.export(peer, example, graph, input_names=["x"], dynamic_axes={"x": [0]}, dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(graph.getvalue(), options, ["CPUExecutionProvider"])
    for batch in batches:
        run = partial(lambda given: session.run(None, {"x": given})[0], images[:batch])
        yield Contender("onnxruntime", f"float32, batch {batch}", run, batch)
