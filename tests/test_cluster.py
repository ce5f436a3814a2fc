import os
import shutil
import sys
from pathlib import Path

import colour_world
import pytest
from tiny_adaptation import tiny_clip

import jaxdet
from jaxdet.cli import main
from jaxdet.store.shots import Shots

pytestmark = pytest.mark.filterwarnings("ignore:lance is not fork-safe")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two workers on loopback. Yields the address, and the file that a worker leaves when it kills itself."""
    home = tmp_path_factory.mktemp("home")
    # Without this file Ray asks the clouds' metadata services where it is, even with usage reporting off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # On any system, this binds Ray to loopback.
        patch.setenv("JAXDET_TEST_DEATH", str(home / "died"))
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        ray = pytest.importorskip("ray", reason="needs the ray extra")
        hook = {"worker_process_setup_hook": "cluster_worker.prepare"}
        context = ray.init("local", num_cpus=2, num_gpus=0, include_dashboard=False, runtime_env=hook)
        assert context.address_info["node_ip_address"] == "127.0.0.1"
        yield context.address_info["address"], home / "died"
        ray.shutdown()


def test_index_on_a_cluster_equals_index_alone_though_a_worker_dies(cluster, tmp_path, monkeypatch):
    colour_world.install(monkeypatch.setattr)
    folder = colour_world.write_archive(tmp_path / "archive")
    (folder / "broken.mp4").write_bytes(b"no video")
    alone = jaxdet.build_index(folder, tmp_path / "alone")
    assert jaxdet.build_index(folder, tmp_path / "shared", ray=cluster[0]) == alone
    assert cluster[1].exists() and len(alone.problems) == 1 and alone.indexed == 18
    columns = ["file", "start", "end", "image", "thumbnail"]
    assert Shots(tmp_path / "shared").scan(columns).equals(Shots(tmp_path / "alone").scan(columns))


@pytest.fixture
def videos(tmp_path):
    folder = tmp_path / "videos"
    folder.mkdir()
    clip = tiny_clip(folder)
    shutil.copy(clip.path, folder / "other.mp4")
    (folder / "broken.mp4").write_bytes(b"no video")
    for name, boxes in (("clip.txt", clip.found), ("other.csv", clip.found[::2]), ("broken.txt", clip.found)):
        jaxdet.write_boxes(folder / name, boxes)
    return folder


def adapt_all(folder, out, *options):
    assert main(["adapt", str(folder), "--detections", str(folder), "--out", str(out), "--no-student", *options]) == 1
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in out.glob("*/detections.*")}


def test_a_folder_is_adapted_past_an_unreadable_video(videos, tmp_path, capsys):
    assert set(adapt_all(videos, tmp_path / "out")) == {"clip/detections.txt", "other/detections.csv"}
    assert "broken.mp4" in capsys.readouterr().err


def test_adapt_on_a_cluster_equals_adapt_alone(cluster, videos, tmp_path):
    shared = adapt_all(videos, tmp_path / "shared", "--ray", cluster[0])
    assert len(shared) == 2 and shared == adapt_all(videos, tmp_path / "alone")


def test_ray_is_never_asked_to_start_a_cluster_of_its_own(videos, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert adapt_all(videos, tmp_path / "out", "--ray", "local") == {}
    assert "joins a running cluster" in capsys.readouterr().err
