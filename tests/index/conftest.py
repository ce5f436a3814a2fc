import shutil

import colour_world
import pytest

import jaxdet


@pytest.fixture
def colours(monkeypatch):
    colour_world.install(monkeypatch.setattr)


@pytest.fixture(scope="session")
def _indexed(tmp_path_factory):
    root = tmp_path_factory.mktemp("indexed")
    with pytest.MonkeyPatch.context() as patch:
        colour_world.install(patch.setattr)
        jaxdet.build_index(colour_world.write_archive(root / "footage"), root / "index")
    return root


@pytest.fixture
def index(_indexed, colours, tmp_path):
    """A private copy of a synthetic index. Its footage is beside it, in `footage`."""
    shutil.copytree(_indexed, tmp_path, dirs_exist_ok=True)
    jaxdet.build_index(tmp_path / "footage", tmp_path / "index")
    return tmp_path / "index"


@pytest.fixture
def footage(index):
    return index.with_name("footage")
