"""The adapted model on disk: `model.json` and `weights.safetensors` in one folder."""

import json
from dataclasses import asdict
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict
from safetensors import SafetensorError

from jaxdet.adapt.student.detector import Pyramid, Student
from jaxdet.adapt.student.network import Network
from jaxdet.adapt.student.training import init_student
from jaxdet.errors import JaxdetError
from jaxdet.folders import write_folder

FORMAT, VERSION = "jaxdet-student", 1
DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"


def find_student(path: Path) -> Path | None:
    """The folder of an adapted model, given that folder or the `--out` of `adapt`."""
    return next((folder for folder in (path, path / "model") if (folder / DESCRIPTION).is_file()), None)


def write_student(folder: Path, student: Student) -> None:
    tensors = {name: np.asarray(value) for name, value in flatten_dict(student.params, sep="/").items()}
    if student.background is not None:
        tensors["background"] = student.background
    description = {
        "format": FORMAT,
        "version": VERSION,
        "width": student.network.width,
        "dilations": student.network.dilations,
        "pyramid": asdict(student.pyramid),
        "classes": [{"id": key, "name": student.class_names.get(key)} for key in student.class_ids],
        "calibration": student.calibration,
    }
    files = {DESCRIPTION: json.dumps(description, indent=2).encode(), WEIGHTS: safetensors.numpy.save(tensors)}
    write_folder(folder, files)


def read_student(folder: Path) -> Student:
    try:
        stated = json.loads((folder / DESCRIPTION).read_bytes())
        if stated["format"] != FORMAT:
            raise ValueError(f"its format is {stated['format']}")
        if stated["version"] > VERSION:
            raise JaxdetError(
                f"{folder}: is {FORMAT} version {stated['version']}, and this jaxdet reads up to {VERSION}; upgrade it"
            )
        tensors = safetensors.numpy.load((folder / WEIGHTS).read_bytes())
        background = tensors.pop("background", None)
        classes, pyramid = stated["classes"], stated["pyramid"]
        network = Network(len(classes), stated["width"], tuple(stated["dilations"]))
        params = unflatten_dict(tensors, sep="/")
        expected = jax.eval_shape(lambda: init_student(network, jax.random.key(0)).params)
        if jax.tree.map(np.shape, params) != jax.tree.map(np.shape, expected):
            raise ValueError(f"its weights are not those that {DESCRIPTION} describes")
        return Student(
            network,
            params,
            Pyramid(tuple(pyramid["frame_size"]), tuple(pyramid["size"]), int(pyramid["levels"])),
            background,
            tuple(int(entry["id"]) for entry in classes),
            {entry["id"]: entry["name"] for entry in classes if entry["name"] is not None},
            tuple(stated["calibration"]),
        )
    except (KeyError, TypeError, ValueError, SafetensorError) as error:
        raise JaxdetError(f"{folder}: is not a whole model from `jaxdet adapt` ({error})") from error
