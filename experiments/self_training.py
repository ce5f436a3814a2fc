"""The paper's loop, composed from its public parts, on a synthetic clip.

    python experiments/self_training.py

Expect AP50 to rise by several points.
"""

from dataclasses import replace

import numpy as np
import tyro

from jaxdet.adapt.crops import Footage, collect_crops
from jaxdet.adapt.examples import choose_examples, fold_of
from jaxdet.adapt.learning import learn_hierarchy
from jaxdet.adapt.self_training import fit_judge, promote
from jaxdet.adapt.settings import HierarchySettings
from jaxdet.metrics.detection import ap50
from jaxdet.synthetic import street, weak_detections


def main(
    frames: int = 60, crop: tuple[int, int] = (128, 64), settings: HierarchySettings = HierarchySettings()
) -> tuple[float, float]:
    scene, rng = street(frames), np.random.default_rng(0)
    footage, boxes = Footage.from_array(scene.frames), weak_detections(scene)

    examples = choose_examples(boxes, footage.size, frames, rng, most=10 * frames)
    crops, hierarchy = collect_crops(footage, examples.boxes, crop), None
    for done in range(8):
        confident = examples.label != 0
        hierarchy = learn_hierarchy(crops[confident], examples.label[confident] > 0, hierarchy, rng, print, settings)
        features = hierarchy(crops)
        judge = fit_judge(features, examples)
        examples = promote(examples, judge.margins(features, examples.fold), done)
        if (examples.label != 0).sum() == confident.sum():
            break

    margins = judge.margins(hierarchy(collect_crops(footage, boxes, crop)), fold_of(boxes.frame, frames))
    before, after = ap50(boxes, scene.truth), ap50(replace(boxes, score=margins), scene.truth)
    print(f"AP50 on synthetic footage: {before:.1f} before, {after:.1f} after")
    return before, after


if __name__ == "__main__":
    tyro.cli(main)
