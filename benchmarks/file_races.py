"""Scoring files of boxes, and decoding video, on synthetic input."""

import io
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from harness import Contender, Race, scratch_folder
from inputs import noisy_boxes

import jaxdet
from jaxdet.media.encoding import write_video
from jaxdet.synthetic import street

FRAMES = 1000
VIDEO_FRAMES, VIDEO_SIZE = 100, (768, 576)


def evaluate() -> Race:
    """From two COCO files to COCO AP. The peers skip the area ranges and caps that we do not report."""
    import faster_coco_eval
    import hotcoco
    from pycocotools import coco, cocoeval

    (found, truth), folder = noisy_boxes(FRAMES), scratch_folder()
    jaxdet.write_boxes(truth_file := folder / "truth.json", truth)
    jaxdet.write_boxes(results_file := folder / "results.json", found, format="coco-results")

    def peer(name: str, data_set: Any, evaluator: Any) -> Contender:
        def run() -> float:
            with redirect_stdout(io.StringIO()):
                reference = data_set(str(truth_file))
                job = evaluator(reference, reference.loadRes(str(results_file)), "bbox")
                job.params.areaRng, job.params.areaRngLbl, job.params.maxDets = [[0, 1e10]], ["all"], [100]
                job.evaluate()
                job.accumulate()
            return 100 * float(np.mean(job.eval["precision"]))

        return Contender(name, "one area range and cap", run)

    return Race(
        Contender("jaxdet", "all three protocols", lambda: jaxdet.evaluate(results_file, truth_file).coco_ap),
        [
            peer("pycocotools", coco.COCO, cocoeval.COCOeval),
            peer("faster-coco-eval", faster_coco_eval.COCO, faster_coco_eval.COCOeval_faster),
            peer("hotcoco", hotcoco.COCO, hotcoco.COCOeval),
        ],
        lambda ours, theirs: np.testing.assert_allclose(ours, theirs, atol=1e-6),
        {"boxes": len(found)},
    )


def decode() -> Race:
    """From an H.264 file to an array for every frame."""
    import cv2

    path = scratch_folder() / "clip.mp4"
    write_video(path, ((index / 25, rgb) for index, rgb in enumerate(street(VIDEO_FRAMES, VIDEO_SIZE).frames)), 25)
    video = jaxdet.open_video(path)

    def ours() -> list[int]:
        return [int(frame.rgb[100, 100, 1]) for frame in video.frames()]

    def opencv() -> list[int]:
        capture = cv2.VideoCapture(str(path))
        return [int(capture.read()[1][100, 100, 1]) for _ in range(VIDEO_FRAMES)]

    return Race(
        Contender("jaxdet", "RGB", ours, VIDEO_FRAMES),
        [Contender("opencv", "BGR", opencv, VIDEO_FRAMES)],
        lambda ours, theirs: np.testing.assert_allclose(ours, theirs, atol=2),
    )
