"""Text, JSON and XML from files that may be huge, deeply nested or full of entities."""

import gc
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat

import numpy as np

from jaxdet.errors import JaxdetError
from jaxdet.limits import MAX_JSON_BYTES, MAX_NESTING, MAX_XML_BYTES, read_limited

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
# XML cannot hold these even as references, so they are spelled `_x001B_`, as spreadsheets spell them.
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-F]{4}_)")


@contextmanager
def collector_paused() -> Iterator[None]:
    """A document is millions of containers with no cycles. Searching them for cycles would double the time."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


def read_text(path: Path, max_bytes: int) -> tuple[str, str]:
    """The text and its Unicode encoding."""
    data = read_limited(path, max_bytes)
    try:
        return data.decode(encoding := json.detect_encoding(data)), encoding
    except UnicodeError as error:
        raise JaxdetError(f"{path}: not Unicode text; save it as UTF-8") from error


def read_lines(path: Path) -> list[str]:
    """A list of class names, one a line."""
    return [from_xml_text(line) for line in read_text(path, MAX_XML_BYTES)[0].rstrip().split("\n")]


def read_json(path: Path) -> Any:
    text, _ = read_text(path, MAX_JSON_BYTES)
    marks = np.frombuffer(re.sub(rb"\\.", b"", text.encode()).translate(None, _NOT_STRUCTURE), np.uint8)
    outside_strings = ~np.logical_xor.accumulate(marks == ord('"'))
    brackets = marks[outside_strings & (marks != ord('"'))]
    # Depth moves by one, so it passes the limit before it can overflow.
    steps = ((brackets == ord("[")) | (brackets == ord("{"))).astype(np.int8) * np.int8(2) - np.int8(1)
    if steps.cumsum(dtype=np.int8).max(initial=0) > MAX_NESTING:
        raise JaxdetError(f"{path}: nested past the limit of {MAX_NESTING} levels")
    try:
        return json.loads(text) if text.strip() else []
    except ValueError as error:
        raise JaxdetError(f"{path}: not valid JSON: {error}") from error


def json_bytes(document: Any) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode() + b"\n"


def read_xml(path: Path) -> ElementTree.Element:
    builder, parser, depth = ElementTree.TreeBuilder(), expat.ParserCreate(), 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        if (depth := depth + 1) > MAX_NESTING:
            raise JaxdetError(f"{path}: nested past the limit of {MAX_NESTING} levels")
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def refuse(*_: object) -> None:
        raise JaxdetError(f"{path}: declares XML entities, which jaxdet does not expand")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, builder.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = parser.AttlistDeclHandler = refuse
    try:
        parser.Parse(read_limited(path, MAX_XML_BYTES).lstrip(), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise JaxdetError(f"{path}: not valid XML: {error}") from error
    return builder.close()


def xml_bytes(root: ElementTree.Element) -> bytes:
    ElementTree.indent(root)
    # ElementTree would encode piece by piece, which is slow.
    text = ElementTree.tostring(root, "unicode")
    return f"<?xml version='1.0' encoding='utf-8'?>\n{text}\n".encode(errors="xmlcharrefreplace")


def to_xml_text(name: str) -> str:
    return _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", name)


def from_xml_text(text: str) -> str:
    return re.sub("_x([0-9A-F]{4})_", lambda found: chr(int(found[1], 16)), text.strip())


def set_child(parent: ElementTree.Element, tag: str, text: object) -> None:
    child = parent.find(tag)
    (ElementTree.SubElement(parent, tag) if child is None else child).text = str(text)
