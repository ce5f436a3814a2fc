"""The whole of `index`, from a synthetic video file to a stored index, beside the same job with PyTorch's models.

The peer borrows jaxdet's overlapped decoding, shot detection and store. Both have their models loaded.
"""

import shutil
import threading
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, count, cycle, islice, product
from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import patch

import numpy as np
import pooling_torch
import torch
import transformers
from harness import Contender, Race, scratch_folder
from model_races import NOTES, checkpoint
from streams import STREAMS, in_streams
from torch.nn.functional import normalize
from torchvision.ops import box_convert

import jaxdet
from jaxdet.hardware import compute_dtype, fastest_dtype, on_cpu
from jaxdet.index import features, objects
from jaxdet.index.queries import Vocabulary
from jaxdet.jobs import index
from jaxdet.jobs.index_models import choose_settings
from jaxdet.media.encoding import write_video
from jaxdet.models import DETR
from jaxdet.models.detr import load_detr
from jaxdet.models.pixels import Normalisation, resize
from jaxdet.models.siglip import SIGLIP
from jaxdet.store.lessons import write_vocabulary
from jaxdet.store.shots import Shots
from jaxdet.store.writer import writing
from jaxdet.synthetic import street

WIDTH, HEIGHT, FPS, SCENES = 640, 480, 10, 12
DEVICE, DTYPE = "cpu" if on_cpu() else "cuda", getattr(torch, compute_dtype().name)


class TorchDescriber:
    def __init__(self) -> None:
        self.detr = transformers.DetrForObjectDetection.from_pretrained(checkpoint(DETR)).eval()
        self.tower = transformers.SiglipModel.from_pretrained(checkpoint(SIGLIP)).vision_model.eval()
        for model in (self.detr, self.tower):
            model.to(DEVICE, DTYPE, memory_format=torch.channels_last)
        self.last = threading.local()
        self.detr.model.input_projection.register_forward_pre_hook(lambda _, maps: setattr(self.last, "map", maps[0]))

    def __call__(self, pictures: Iterable, batch: int, streams: int, class_ids: list[int]) -> Iterator[dict]:
        source = iter(pictures)
        chunks = iter(lambda: list(islice(source, batch)), [])
        return chain.from_iterable(in_streams(partial(self.describe, class_ids=class_ids), chunks, streams))

    def describe(self, chunk: list[np.ndarray], class_ids: list[int]) -> list[dict]:
        def pixels(images: list[np.ndarray], mean: tuple, std: tuple) -> torch.Tensor:
            values = torch.from_numpy(np.stack(images)).to(DEVICE, DTYPE) / 255
            return ((values - values.new_tensor(mean)) / values.new_tensor(std)).permute(0, 3, 1, 2)

        imagenet = Normalisation.from_settings({})
        found = self.detr(pixel_values=pixels(chunk, imagenet.mean, imagenet.std))
        boxes = box_convert(found.pred_boxes.float(), "cxcywh", "xyxy").clip(0, 1)
        vectors = normalize(pooling_torch.box_features(self.last.map.permute(0, 2, 3, 1).float(), boxes), dim=-1)
        pooled = pooling_torch.pool_boxes(vectors, boxes, WIDTH / HEIGHT)
        seen = self.tower(pixel_values=pixels([resize(picture, (224, 224)) for picture in chunk], (0.5,), (0.5,)))
        outputs = boxes, found.logits.float().softmax(-1)[..., class_ids], pooled, seen.pooler_output.float()
        rows = []
        for at, (xyxy, scores, own, image) in enumerate(zip(*(part.cpu().numpy() for part in outputs), strict=True)):
            regions = objects.choose_regions(xyxy, scores)
            masks = torch.from_numpy(objects.coverage(xyxy[regions], 14, 14) > 0).flatten(1).to(DEVICE)
            parts = torch.cat([self.tower.head(seen.last_hidden_state[at, mask][None]) for mask in masks])
            named = dict(zip(features.POOLED, own, strict=True))
            named |= {features.IMAGE: image, features.REGIONS: parts.float().cpu().numpy()}
            encoded = {name: features.encode_directions(values) for name, values in named.items()}
            rows.append(encoded | objects.summarise(xyxy, scores, regions))
        return rows


def index_job() -> Race:
    shots, batches = (32, (1, 4)) if on_cpu() else (256, (16, 64))
    scratch = scratch_folder()
    folder, first = scratch / "footage", scratch / "first"
    scenes = [street(2 * FPS, (WIDTH, HEIGHT), seed=seed).frames for seed in range(SCENES)]
    frames = (frame for scene in islice(cycle(scenes), shots) for frame in scene)
    write_video(folder / "clip.mp4", zip(count(0, 1 / FPS), frames), FPS)

    # An empty index to add to: both sides would spend the same on a new index's class names.
    classes = load_detr(checkpoint(DETR)).class_names
    with writing(first, folder, choose_settings(None, checkpoint(SIGLIP), checkpoint(DETR), None)):
        write_vocabulary(first, Vocabulary.of(list(classes.values()), None))

    def ours() -> Path:
        out = shutil.copytree(first, Path(mkdtemp(dir=scratch)), dirs_exist_ok=True)
        jaxdet.build_index(folder, out)
        return out

    describer, class_ids = TorchDescriber(), list(classes)

    def theirs(batch: int, streams: int) -> Path:
        describe = partial(describer, batch=batch, streams=streams, class_ids=class_ids)
        with patch.object(index, "load_describer", lambda _: describe):
            return ours()

    name = f"torch-{compute_dtype().name}"
    peers = [
        Contender(name, f"batch {batch}, {streams} at once", partial(theirs, batch, streams), shots)
        for batch, streams in product(batches, STREAMS)
    ]
    return Race(Contender("jaxdet", fastest_dtype().name, ours, shots), peers, _agree, NOTES)


def _agree(ours: Path, theirs: Path) -> None:
    for column in (features.IMAGE, features.BOXES):
        a, b = (features.unit(Shots(path).scan([column])[column].to_pylist()) for path in (ours, theirs))
        assert a.shape == b.shape and (a * b).sum(1).min() > 0.95, f"{column}: cosine {(a * b).sum(1).min():.3f}"
