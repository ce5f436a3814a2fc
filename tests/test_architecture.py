import ast
from pathlib import Path

import pytest

import jaxdet

PACKAGE = Path(jaxdet.__file__).parent
MATHS = {"adapt", "index", "models", "metrics", "boxes", "svm", "roi_align"}
EDGE = {"media", "formats", "store", "report"}
ABOVE = {"jobs", "serve", "cli"}
PEERS = {"torch", "torchvision", "transformers", "onnxruntime", "cv2", "pycocotools", "tensorflow"}
FORBIDDEN = dict.fromkeys(MATHS, EDGE | ABOVE) | dict.fromkeys(EDGE, ABOVE) | {"jobs": {"cli"}}
FORBIDDEN |= {"adapt": FORBIDDEN["adapt"] | {"index"}, "index": FORBIDDEN["index"] | {"adapt"}}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("part", sorted(FORBIDDEN))
def test_data_flows_one_way(part):
    files = [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]
    used = {(path.name, name[1]) for path in files for name in imports(path) if name[0] == "jaxdet" and name[1:]}
    assert files and not {use for use in used if use[1] in FORBIDDEN[part]}


def test_the_product_imports_no_peer():
    assert not {name[0] for path in PACKAGE.rglob("*.py") for name in imports(path)} & PEERS


def test_every_public_name_resolves_and_is_documented():
    page = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text(encoding="utf-8")
    for name in jaxdet.__all__:
        assert getattr(jaxdet, name).__doc__ and f"`{name}`" in page, name
