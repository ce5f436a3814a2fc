import json
import socket
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, HTTPServer

import jax
import ml_dtypes
import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import load_file, save_file
from tiny_models import pictures, write_detr, write_resnet, write_siglip

from jaxdet.errors import JaxdetError
from jaxdet.models.detr import load_detr
from jaxdet.models.hub import WeightsUnavailable
from jaxdet.models.resnet import load_resnet
from jaxdet.models.siglip import load_image_tower
from jaxdet.models.siglip_text import load_text_embedder


@pytest.fixture
def point_hub_at(tmp_path, monkeypatch):
    def point(port):
        endpoint = f"http://127.0.0.1:{port}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return point


@pytest.fixture
def hub_requests(tmp_path, point_hub_at):
    """A stand-in for the Hub that holds `tiny/resnet`."""
    folder, requests = write_resnet(tmp_path / "served"), []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            known = self.path.startswith("/tiny/resnet/resolve/")
            body = (folder / self.path.rpartition("/")[2]).read_bytes() if known else b""
            self.send_response(200 if known else 404)
            found = {"ETag": sha1(body).hexdigest(), "X-Repo-Commit": "0" * 40}
            for header in (
                (found if known else {"X-Error-Code": "RepoNotFound"}) | {"Content-Length": len(body)}
            ).items():
                self.send_header(*header)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        point_hub_at(server.server_port)
        yield requests
        server.shutdown()


def test_a_model_is_downloaded_once_and_then_needs_no_network(hub_requests):
    first = load_resnet("tiny/resnet")
    assert hub_requests
    hub_requests.clear()
    jax.tree.map(np.testing.assert_array_equal, load_resnet("tiny/resnet"), first)
    assert not hub_requests


@pytest.mark.parametrize("name", ["tiny/resnett", "./no/such/folder"])
def test_a_wrong_name_is_named(name, hub_requests):
    with pytest.raises(JaxdetError, match=f"{name}: no such folder, and no public model"):
        load_resnet(name)


def test_no_network_is_reported_without_retries(point_hub_at, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: pytest.fail("waited to retry"))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        point_hub_at(deaf.getsockname()[1])
        with pytest.raises(WeightsUnavailable, match="config.json is not cached and could not be downloaded"):
            load_resnet("tiny/resnet")


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_half_written_file_is_named(name, tmp_path):
    path = write_siglip(tmp_path) / name
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(JaxdetError, match=f"{name}: damaged or incomplete"):
        load_text_embedder(tmp_path)


def test_pickled_weights_are_not_opened(tmp_path):
    (write_detr(tmp_path) / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(JaxdetError, match="has no model.safetensors"):
        load_detr(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "conditional_detr"}, "model_type is 'conditional_detr'"),
        ({"position_embedding_type": "learned"}, "position_embedding_type"),
        ({"backbone_config": {"model_type": "timm_backbone", "backbone": "resnext50_32x4d"}}, "plain ResNet"),
        ({"backbone_config": {"model_type": "resnet", "downsample_in_bottleneck": True}}, "downsample_in_bottleneck"),
    ],
)
def test_an_architecture_that_would_load_wrongly_is_refused(change, message, tmp_path):
    path = write_detr(tmp_path) / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(JaxdetError, match=message):
        load_detr(tmp_path)


def rewrite(folder, change):
    save_file(change(load_file(folder / "model.safetensors")), folder / "model.safetensors")


def test_a_tower_reads_only_its_own_tensors(tmp_path):
    rewrite(write_siglip(tmp_path), lambda tensors: {k: v for k, v in tensors.items() if not k.startswith("vision")})
    assert load_text_embedder(tmp_path)(["a dog"]).shape == (1, 32)
    with pytest.raises(JaxdetError, match="has no tensor vision_model"):
        load_image_tower(tmp_path)


def test_a_checkpoint_stored_in_bfloat16_loads(tmp_path):
    expected = load_text_embedder(write_siglip(tmp_path / "wide"))(["a dog"])
    rewrite(write_siglip(tmp_path), lambda tensors: {k: v.astype(ml_dtypes.bfloat16) for k, v in tensors.items()})
    np.testing.assert_allclose(load_text_embedder(tmp_path)(["a dog"]), expected, atol=0.02)


def test_resnet_stops_at_the_chosen_stage(tmp_path):
    output = jax.eval_shape(load_resnet(write_resnet(tmp_path), stages=2).__call__, pictures(1, 50, 64))
    assert [part.shape for part in output.maps] == [(1, 13, 16, 16), (1, 7, 8, 16)]
