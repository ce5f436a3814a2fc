"""Training on several simulated devices gives the one-device result. Each count needs a process of its own."""

import os
import subprocess
import sys

import numpy as np
import pytest


def train(path):
    import jax

    from jaxdet import hardware
    from jaxdet.adapt.crops import Footage, collect_crops
    from jaxdet.adapt.learning import learn_hierarchy
    from jaxdet.adapt.settings import HierarchySettings, LevelSettings
    from jaxdet.adapt.student.teaching import teach
    from jaxdet.synthetic import street

    # In float32: Adam magnifies the rounding of bfloat16, which depends on the order of a sum.
    hardware._cpu_flags = frozenset
    scene = street(7, (160, 96), walkers=3)
    footage, rng = Footage.from_array(scene.frames), np.random.default_rng(0)
    crops = collect_crops(footage, scene.truth, (48, 24))
    settings = HierarchySettings(LevelSettings(filters=16), steps=(3, 2, 2), training_crops=20)
    features = learn_hierarchy(crops, np.arange(len(crops)) % 3 == 0, None, rng, dict, settings)(crops)
    student = teach(footage, scene.truth, scene.truth.score > 0, 3, rng, dict)
    weights = np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(student.params)])
    np.savez(path, features=features, weights=weights, used=hardware.shardings(16)[0].num_devices)


def trained_on(devices, folder):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    subprocess.run([sys.executable, __file__, folder / "trained.npz"], env=environment, check=True)
    return dict(np.load(folder / "trained.npz"))


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return trained_on(1, tmp_path_factory.mktemp("alone"))


@pytest.mark.parametrize(("devices", "used"), [(8, 8), (3, 2)], ids=["even", "uneven"])
def test_several_devices_give_the_result_of_one(alone, devices, used, tmp_path):
    together = trained_on(devices, tmp_path)
    assert together["used"] == used
    for name in ("features", "weights"):
        assert np.linalg.norm(together[name] - alone[name]) < 0.005 * np.linalg.norm(alone[name]), name


if __name__ == "__main__":
    train(sys.argv[1])
