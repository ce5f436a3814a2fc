"""What a narrower number type costs the image models: mAP of a linear SVM on their whole-image features.

    python experiments/number_types.py DATA/concepts/voc

The expected result is in docs/results/models.md.
"""

from pathlib import Path
from typing import Literal

import numpy as np
import tyro
from sklearn.metrics import average_precision_score

from jaxdet.formats.labels import read_labels
from jaxdet.media.images import read_image
from jaxdet.models import Precision
from jaxdet.models.batching import Batched
from jaxdet.models.pixels import resize
from jaxdet.models.resnet import load_resnet
from jaxdet.models.siglip import load_image_tower, unit
from jaxdet.svm import decision, fit_svm

MODELS = {
    "resnet": (load_resnet, lambda model, images: unit(model(images).pooled)),
    "siglip": (load_image_tower, lambda model, images: model(images).embedding),
}


def read_split(path: Path) -> tuple[list[str], np.ndarray]:
    """The files, and for each concept and file 1 (positive), -1 (negative) or 0 (skip)."""
    labels = read_labels(path)
    files, concepts = sorted({label.file for label in labels}), sorted({label.concept for label in labels} - {""})
    given = {(label.concept, label.file): {"positive": 1, "skip": 0}.get(label.label, -1) for label in labels}
    return files, np.array([[given.get((concept, file), -1) for file in files] for concept in concepts])


def main(
    folder: tyro.conf.Positional[Path],
    models: tuple[Literal["resnet", "siglip"], ...] = ("resnet", "siglip"),
    types: tuple[Precision, ...] = ("bfloat16", "int8"),
) -> None:
    (train_files, train), (test_files, test) = read_split(folder / "train.csv"), read_split(folder / "test.csv")
    images = [resize(read_image(folder / "images" / file), (224, 224)) for file in train_files + test_files]
    for name in models:
        load, embed = MODELS[name]
        features = [np.stack(list(Batched(embed, load(dtype=dtype))(images))) for dtype in types]
        for dtype, rows in zip(types, features, strict=True):
            svm = fit_svm(rows[: len(train_files)], np.where(train > 0, 1, -1), train != 0, balanced=True)
            pairs = zip(test, np.asarray(decision(svm, rows[len(train_files) :])), strict=True)
            precision = np.mean([average_precision_score(t[t != 0] > 0, scores[t != 0]) for t, scores in pairs])
            cosine = (rows * features[0]).sum(1).mean()
            print(f"{name} {dtype}: mAP {100 * precision:.2f}, mean cosine to {types[0]} {cosine:.4f}", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
