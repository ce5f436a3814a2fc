"""Pascal VOC folders: an XML file an image. Corners count from 1 and are inclusive, so only the minima shift."""

from copy import deepcopy
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from jaxdet.boxes import ABSENT, group_rows
from jaxdet.errors import JaxdetError
from jaxdet.formats.boxfile import BoxFile, Request
from jaxdet.formats.columns import number_classes, optional_scores, record, to_flags, to_numbers
from jaxdet.formats.documents import from_xml_text, read_xml, set_child, to_xml_text, xml_bytes
from jaxdet.formats.draft import Draft, number_text, pixels
from jaxdet.formats.names import choose_sequence, file_name, resolve_names, videos_of

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_SHIFT = np.array([1, 1, 0, 0])
# VOC has neither, so these are the tags that other tools add. The first of each is ours.
_SCORE_TAGS, _TRACK_TAGS = ("confidence", "score"), ("track_id", "trackid")


def _tag(item: Element, tags: tuple[str, ...]) -> str:
    return next((tag for tag in tags if item.find(tag) is not None), tags[0])


def read(request: Request, files: list[Path]) -> BoxFile:
    # The file's own name counts, because the `filename` inside is often wrong.
    keep = choose_sequence(request, videos_of(request, [file.stem for file in files]))
    files = [file for file, chosen in zip(files, keep, strict=True) if chosen]
    resolved = resolve_names(request, [file.stem for file in files])
    roots, places, items, frames = {}, [], [], []
    for frame, file in zip(resolved.frames, files, strict=True):
        roots[frame] = read_xml(file)
        if roots[frame].tag != "annotation":
            raise JaxdetError(f"{file}: not a Pascal VOC annotation")
        for number, item in enumerate(roots[frame].findall("object"), 1):
            places.append((file, number))
            items.append(item)
            frames.append(frame)

    def where(row: int) -> str:
        return "{}, object {}".format(*places[row])

    bounds = [next(iter(item.findall("bndbox")), Element("bndbox")) for item in items]
    corners = np.transpose([to_numbers([box.findtext(tag) for box in bounds], where, tag) for tag in _CORNERS])
    score = optional_scores([item.findtext(_tag(item, _SCORE_TAGS)) for item in items], where)
    class_id, class_names = number_classes([from_xml_text(item.findtext("name", "")) for item in items])
    track_id = to_numbers([item.findtext(_tag(item, _TRACK_TAGS)) for item in items], where, "the id", ABSENT)
    difficult = to_flags([item.findtext("difficult") for item in items])
    boxes = record(request, where, frames, corners - _SHIFT, score, class_id, class_names, track_id, difficult)
    sizes = {_size(root) for root in roots.values()} - {None}
    return BoxFile(
        request.path,
        "voc",
        boxes,
        score is not None,
        resolved.numbering,
        size=sizes.pop() if len(sizes) == 1 else None,
        names={frame: file.stem for frame, file in zip(resolved.frames, files, strict=True)},
        doubt=resolved.doubt,
        has_class_ids=not class_names,
        original=(roots, items),
    )


def _size(root: Element) -> tuple[int, int] | None:
    width, height = (int(float(root.findtext(f"size/{side}", "").strip() or 0)) for side in ("width", "height"))
    return (width, height) if width > 0 and height > 0 else None


def _page(name: str, original: Element | None, size: tuple[int, int] | None) -> Element:
    if original is not None:
        root = Element(original.tag, original.attrib)
        root.extend(deepcopy(child) for child in original if child.tag != "object")
        return root
    root = Element("annotation")
    set_child(root, "filename", to_xml_text(f"{name}.jpg"))
    sides = SubElement(root, "size")
    for tag, value in zip(("width", "height", "depth"), (*(size or (0, 0)), 3), strict=True):
        set_child(sides, tag, value)
    return root


def write(draft: Draft) -> dict[str, bytes]:
    original: tuple[dict[int, Element], list[Element]] = draft.template.original if draft.template else ({}, [])
    roots, originals = original
    boxes, extra, ignored = draft.boxes, draft.extra, draft.ignored
    corners, scores = pixels(boxes.xyxy + _SHIFT).tolist(), draft.score.tolist()

    def item(row: int) -> Element:
        element = Element("object") if draft.new[row] else deepcopy(originals[boxes.source_row[row]])
        if draft.new[row]:
            set_child(element, "name", to_xml_text(draft.class_name(int(boxes.class_id[row]))))
            set_child(element, "difficult", int(ignored[row]))
            SubElement(element, "bndbox")
        if draft.moved[row]:
            for tag, value in zip(_CORNERS, corners[row], strict=True):
                set_child(element.findall("bndbox")[0], tag, number_text(value))
        if draft.rescored[row]:
            set_child(element, _tag(element, _SCORE_TAGS), number_text(scores[row]))
        if draft.retracked[row]:
            set_child(element, _tag(element, _TRACK_TAGS), boxes.track_id[row])
        for name, values in extra.items():
            set_child(element, name, to_xml_text(str(values[row])))
        return element

    rows, files = dict(group_rows(boxes.frame)), {}
    for frame, name in draft.names(draft.listed_frames()).items():
        page = _page(name, roots.get(frame), draft.size)
        page.extend(item(row) for row in rows.get(frame, ()))
        files[file_name(name, ".xml")] = xml_bytes(page)
    return files
