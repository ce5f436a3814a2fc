import os
from pathlib import Path

import jax
import pytest
from browser import browser, page  # noqa: F401

jax.config.update("jax_numpy_rank_promotion", "raise")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real evaluation data, which is not part of the project."""
    folder = Path(os.environ.get("JAXDET_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the evaluation data: set JAXDET_DATA")
    return folder


@pytest.fixture
def as_if_on_a_gpu(monkeypatch):
    """Layouts are chosen while a function is traced, so no trace may cross into or out of the test."""
    jax.clear_caches()
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    yield
    jax.clear_caches()
