"""The whole of `detect`, from a synthetic video file to a CSV, beside the same job in PyTorch. Models are loaded."""

import csv
from functools import partial
from itertools import count, islice, product
from pathlib import Path

import av
import numpy as np
import torch
import transformers
from harness import Contender, Race, scratch_folder
from model_races import NOTES, Peer, checkpoint
from streams import STREAMS, in_streams
from torchvision.ops import batched_nms, box_convert

from jaxdet.boxes import iou
from jaxdet.formats import read_boxes, write_boxes
from jaxdet.hardware import compute_dtype, fastest_dtype, on_cpu
from jaxdet.jobs.detect import detect_video, load_detector
from jaxdet.media.encoding import write_video
from jaxdet.media.prefetch import prefetch
from jaxdet.media.video import open_video
from jaxdet.models import DETR
from jaxdet.models.pixels import Normalisation
from jaxdet.synthetic import street

WIDTH, HEIGHT, FPS = 768, 576, 25
# DETR sees little in drawn figures, so every box is kept: there must be some to write and to compare.
THRESHOLD = 0.0


def detect_job() -> Race:
    frames, batches = (32, (1, 2)) if on_cpu() else (512, (16, 64))
    clip = scratch_folder() / "clip.mp4"
    write_video(clip, zip(count(0, 1 / FPS), street(frames, (WIDTH, HEIGHT)).frames), FPS)
    detector = load_detector(checkpoint(DETR))

    def ours() -> Path:
        video, out = open_video(clip), clip.with_name("ours.csv")
        write_boxes(out, detect_video(video, detector, threshold=THRESHOLD), video=video)
        return out

    model = transformers.DetrForObjectDetection.from_pretrained(checkpoint(DETR)).eval()
    peer = Peer(model, Normalisation.from_settings({}), lambda out: torch.cat([out.logits, out.pred_boxes], -1))
    dtype = compute_dtype().name
    peer.to("cpu" if on_cpu() else "cuda", getattr(torch, dtype), memory_format=torch.channels_last)
    job = partial(_torch_job, peer, clip)
    peers = [
        Contender(f"torch-{dtype}", f"batch {batch}, {streams} at once", partial(job, batch, streams), frames)
        for batch, streams in product(batches, STREAMS)
    ]
    return Race(Contender("jaxdet", fastest_dtype().name, ours, frames), peers, _agree, NOTES)


@torch.no_grad()
def _torch_job(peer: Peer, clip: Path, batch: int, streams: int) -> Path:
    out, config, numbers = clip.with_name("theirs.csv"), peer.model.config, count()
    with av.open(clip) as container, out.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["frame", "x_min", "y_min", "x_max", "y_max", "confidence", "class_id", "class_name"])
        frames = (frame.to_ndarray(format="rgb24") for frame in container.decode(video=0))
        batches = prefetch(map(np.stack, iter(lambda: list(islice(frames, batch)), [])))
        for outputs in in_streams(lambda images: peer(torch.from_numpy(images).to(peer.mean.device)), batches, streams):
            for output in outputs.cpu():
                output[:, -5] -= np.log(config.eos_coefficient)
                scores, labels = output[:, :-4].softmax(-1)[:, :-1].max(-1)
                boxes = box_convert(output[:, -4:], "cxcywh", "xyxy").clip(0, 1) * torch.tensor([WIDTH, HEIGHT] * 2)
                kept, frame = batched_nms(boxes, scores, labels, 0.7), next(numbers)
                for row in kept[scores[kept] >= THRESHOLD]:
                    label = labels[row].item()
                    table.writerow([frame, *boxes[row].tolist(), scores[row].item(), label, config.id2label[label]])
    return out


def _agree(our_file: Path, their_file: Path) -> None:
    ours, theirs = read_boxes(our_file).detections, read_boxes(their_file).detections
    matched = ((iou(ours.xyxy, theirs.xyxy) > 0.5) & (ours.frame[:, None] == theirs.frame)).any(1)
    assert matched.mean() > 0.7, f"only {matched.sum()} of {len(ours)} boxes agree"
