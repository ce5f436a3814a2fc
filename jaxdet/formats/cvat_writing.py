"""Writing CVAT XML: for video if every box has a track or the source had tracks, else for images."""

from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from jaxdet.boxes import ABSENT, IGNORE, group_rows
from jaxdet.formats.cvat import CORNERS, SCORE_NAMES, Original, attribute
from jaxdet.formats.documents import set_child, to_xml_text, xml_bytes
from jaxdet.formats.draft import Draft, number_text, pixels


def _set_attribute(box: Element, value: object, *names: str) -> None:
    child = attribute(box, *names)
    (SubElement(box, "attribute", name=names[0]) if child is None else child).text = to_xml_text(str(value))


def _boxes(draft: Draft, original: Original, in_tracks: bool) -> Iterator[Element]:
    boxes, extra, ignored = draft.boxes, draft.extra, draft.ignored
    corners, scores = pixels(boxes.xyxy).tolist(), draft.score.tolist()
    for row, frame in enumerate(draft.numbering(0).numbers(boxes.frame).tolist()):
        if not draft.new[row]:
            box = deepcopy(original.boxes[boxes.source_row[row]][1])
        elif in_tracks:
            box = Element("box", frame=str(frame), keyframe="1", outside="0", occluded="0")
        else:
            box = Element("box", label=to_xml_text(draft.class_name(int(boxes.class_id[row]))), occluded="0")
        if draft.moved[row]:
            box.attrib.update(zip(CORNERS, map(number_text, corners[row]), strict=True))
            box.attrib.pop("rotation", None)
            if in_tracks:
                # CVAT recomputes every box that is not a keyframe.
                box.set("keyframe", "1")
        if draft.rescored[row]:
            _set_attribute(box, number_text(scores[row]), *SCORE_NAMES)
        if draft.retracked[row] and not in_tracks:
            _set_attribute(box, boxes.track_id[row], "track_id")
        if ignored[row]:
            _set_attribute(box, "true", IGNORE)
        for name, values in extra.items():
            _set_attribute(box, values[row], name)
        yield box


def _without_boxes(parent: Element) -> Element:
    copy = Element(parent.tag, parent.attrib)
    copy.extend(deepcopy(child) for child in parent if child.tag != "box")
    return copy


def _tracks(draft: Draft, original: Original, elements: list[Element]) -> Iterator[Element]:
    boxes, known = draft.boxes, {parent.get("id"): parent for parent in original.parents}
    spare = max([int(boxes.track_id.max(initial=0)), *(int(key) for key in known if key and key.isdecimal())]) + 1
    other_shapes = [parent for parent in original.parents if parent.find("box") is None]
    clashes = np.isin(boxes.track_id.astype(str), [parent.get("id", "") for parent in other_shapes])
    ids = np.where(clashes, spare + boxes.track_id, boxes.track_id)
    ids = np.where(ids < 0, 2 * spare + np.arange(len(boxes)), ids)
    step = max(1, (draft.source.stride if draft.source else 1) // draft.numbering(0).stride)
    last = draft.numbering(0).numbers(draft.video.frame_count - 1) if draft.video else np.inf
    task = {
        key: value for parent in original.parents[:1] for key, value in parent.items() if key in ("task_id", "subset")
    }
    yield from map(deepcopy, other_shapes)
    for key, rows in group_rows(ids):
        label = to_xml_text(draft.class_name(int(boxes.class_id[rows[0]])))
        track = (
            _without_boxes(known[str(key)]) if str(key) in known else Element("track", task, id=str(key), label=label)
        )
        ordered = sorted((elements[row] for row in rows), key=lambda box: float(box.attrib["frame"]))
        frames = [int(float(box.attrib["frame"])) for box in ordered]
        for box, frame, following in zip(ordered, frames, [*frames[1:], np.inf], strict=True):
            track.append(box)
            # Without an end marker, CVAT would carry the box on to the next one, or to the end of the video.
            if following > frame + step and frame + step <= last:
                track.append(deepcopy(box))
                track[-1].attrib.update(frame=str(frame + step), outside="1", keyframe="1")
        yield track


def _images(draft: Draft, original: Original, elements: list[Element]) -> Iterator[Element]:
    rows, (width, height) = dict(group_rows(draft.boxes.frame)), draft.size or (0, 0)
    for frame, name in draft.names(draft.listed_frames()).items():
        number = str(draft.numbering(0).numbers(frame))
        image = Element("image", id=number, name=to_xml_text(name), width=str(width), height=str(height))
        image = _without_boxes(original.images[frame]) if frame in original.images else image
        image.extend(elements[row] for row in rows.get(frame, ()))
        yield image


def _blank(draft: Draft) -> Element:
    root = Element("annotations")
    set_child(root, "version", "1.1")
    task = SubElement(SubElement(root, "meta"), "task")
    if draft.source and draft.source.stride > 1:
        set_child(task, "start_frame", draft.listed_frames()[0])
        set_child(task, "frame_filter", f"step={draft.source.stride}")
    labels = SubElement(task, "labels")
    for key in np.unique(draft.boxes.class_id).tolist():
        set_child(SubElement(labels, "label"), "name", to_xml_text(draft.class_name(key)))
    if draft.size:
        size = SubElement(task, "original_size")
        set_child(size, "width", draft.size[0])
        set_child(size, "height", draft.size[1])
    return root


def _fit_in_tracks(draft: Draft) -> bool:
    """A track has one label, and one box a frame."""
    boxes, labels, places = draft.boxes, defaultdict(set), set()
    for track, frame, key in zip(boxes.track_id.tolist(), boxes.frame.tolist(), boxes.class_id.tolist(), strict=True):
        labels[track].add(key)
        places.add((track, frame))
    return len(places) == len(boxes) > 0 and min(labels) > ABSENT and all(len(keys) == 1 for keys in labels.values())


def write(draft: Draft) -> bytes:
    original = draft.template.original if draft.template else Original(_blank(draft), [], [], {})
    in_tracks = not original.images if original.parents else _fit_in_tracks(draft)
    root, replaced = Element(original.root.tag, original.root.attrib), set(original.parents)
    root.extend(deepcopy(child) for child in original.root if child not in replaced)
    root.extend(list((_tracks if in_tracks else _images)(draft, original, list(_boxes(draft, original, in_tracks)))))
    return xml_bytes(root)
