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
