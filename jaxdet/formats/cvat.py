"""Reading CVAT XML, for video (tracks of boxes) and for images. Frames and pixels count from 0."""

import math
import re
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from jaxdet.boxes import ABSENT, IGNORE
from jaxdet.errors import JaxdetError
from jaxdet.files import natural_key
from jaxdet.formats.boxfile import BoxFile, Request
from jaxdet.formats.columns import number_classes, optional_scores, record, to_flags, to_numbers, whole
from jaxdet.formats.documents import from_xml_text
from jaxdet.formats.names import choose_sequence, image_stem
from jaxdet.limits import MAX_FRAME_NUMBER

CORNERS = ("xtl", "ytl", "xbr", "ybr")
SCORE_NAMES = ("score", "confidence")


class Original(NamedTuple):
    root: Element
    boxes: list[tuple[Element, Element]]
    """Each box with the track or image that holds it."""
    parents: list[Element]
    """The tracks and images of the chosen task."""
    images: dict[int, Element]


def attribute(box: Element, *names: str) -> Element | None:
    return next((child for child in box if child.tag == "attribute" and child.get("name") in names), None)


def _attribute_text(box: Element, *names: str) -> str | None:
    child = attribute(box, *names)
    return next(filter(None, map(box.get, names)), None) if child is None else child.text


def _choose_task(request: Request, root: Element) -> tuple[Element, list[Element]]:
    parents = [child for child in root if child.tag in ("track", "image")]
    tasks = root.findall("meta/project/tasks/task")
    if len(tasks) < 2:
        return next(iter([*tasks, *root.findall("meta/task"), *root.findall("meta/job")]), Element("task")), parents
    position = choose_sequence(request, [task.findtext("name") or task.findtext("id", "") for task in tasks]).index(
        True
    )
    if position and request.frame_base is None:
        raise JaxdetError(
            f"{request.path}: CVAT may number frames across the tasks of a project; "
            f"give the number of this task's first frame with {request.base_option}"
        )
    return tasks[position], [parent for parent in parents if parent.get("task_id") == tasks[position].findtext("id")]


def _image_frames(request: Request, images: list[Element]) -> list[int]:
    names = [image_stem(from_xml_text(image.get("name", ""))) for image in images]
    in_folder = {image.stem: frame for frame, image in enumerate(request.video.images if request.video else ())}
    if request.frame_base is None and set(names) <= in_folder.keys():
        return [in_folder[name] for name in names]
    # CVAT gives ids in plain string order, where image 10 comes before image 2.
    ids = sorted(request.numbering(0).frames(int(image.attrib["id"])) for image in images)
    order = sorted(range(len(images)), key=lambda row: (natural_key(names[row]), int(images[row].attrib["id"])))
    return [frame for _, frame in sorted(zip(order, ids, strict=True))]


def _covered(request: Request, task: Element) -> range | None:
    found = re.search(r"step=([1-9][0-9]{0,8})", task.findtext("frame_filter", ""))
    start, stop = int(task.findtext("start_frame") or 0), int(task.findtext("stop_frame") or MAX_FRAME_NUMBER)
    return (
        range(start, stop + 1, int(found[1]) if found else 1)
        if (found or request.truth) and request.frame_base is None
        else None
    )


def _upright(corners: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """The upright box around a rotated one."""
    with np.errstate(all="ignore"):
        cos, sin = np.abs(np.cos(degrees * math.pi / 180))[:, None], np.abs(np.sin(degrees * math.pi / 180))[:, None]
        centre, half = (corners[:, :2] + corners[:, 2:]) / 2, (corners[:, 2:] - corners[:, :2]) / 2
        reach = half * cos + half[:, ::-1] * sin
        return np.where(degrees[:, None] == 0, corners, np.hstack([centre - reach, centre + reach]))


def read(request: Request, root: Element) -> BoxFile:
    task, parents = _choose_task(request, root)
    pages = [parent for parent in parents if parent.tag == "image"]
    frame_of = dict(zip(pages, _image_frames(request, pages), strict=True))
    # `outside` marks where a track ends, and is not an object.
    found = [(parent, box) for parent in parents for box in parent.findall("box") if box.get("outside") != "1"]
    boxes, numbering = [box for _, box in found], request.numbering(0)

    def where(row: int) -> str:
        return f"{request.path}, {found[row][0].tag} {found[row][0].get('id')}"

    stated = to_numbers([0 if parent in frame_of else box.get("frame") for parent, box in found], where, "frame")
    frames = [
        frame_of.get(parent, frame)
        for (parent, _), frame in zip(found, numbering.frames(whole(stated, where, "the frame")), strict=True)
    ]
    corners = np.transpose([to_numbers([box.get(name) for box in boxes], where, name) for name in CORNERS])
    xyxy = _upright(corners, to_numbers([box.get("rotation") for box in boxes], where, "rotation", 0))
    score = optional_scores([_attribute_text(box, *SCORE_NAMES) for box in boxes], where)
    class_id, class_names = number_classes(
        [from_xml_text(box.get("label") or parent.get("label", "")) for parent, box in found]
    )
    tracks = [parent.get("id") if parent.tag == "track" else _attribute_text(box, "track_id") for parent, box in found]
    ignore = to_flags([_attribute_text(box, IGNORE) for box in boxes])
    track_id = to_numbers(tracks, where, "the id", ABSENT)
    detections = record(request, where, frames, xyxy, score, class_id, class_names, track_id, ignore)
    sizes = {(page.get("width"), page.get("height")) for page in pages} or {
        (size.findtext("width"), size.findtext("height"))
        for size in [*task.findall("original_size"), *root.findall("meta/original_size")]
    }
    width, height = (int(side or 0) for side in sizes.pop()) if len(sizes) == 1 else (0, 0)
    return BoxFile(
        request.path,
        "cvat",
        detections[np.argsort(detections.frame, kind="stable")],
        score is not None,
        numbering,
        _covered(request, task),
        (width, height) if width > 0 and height > 0 else None,
        {frame: image_stem(from_xml_text(page.get("name", ""))) for page, frame in frame_of.items()},
        has_class_ids=not class_names,
        original=Original(root, found, parents, {frame: page for page, frame in frame_of.items()}),
    )
