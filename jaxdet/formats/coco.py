"""COCO JSON: annotations with their images, and bare lists of results. Boxes are x, y, width, height from 0."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from jaxdet.boxes import ABSENT
from jaxdet.errors import JaxdetError
from jaxdet.formats.boxfile import BoxFile, Request
from jaxdet.formats.coco_images import FRAME_KEY, OPEN_ENDED, image_key, listed_images, result_images, write_images
from jaxdet.formats.columns import optional_scores, record, to_flags, to_numbers, xywh_to_xyxy, xyxy_to_xywh
from jaxdet.formats.documents import json_bytes
from jaxdet.formats.draft import Draft, pixels

_CLASSLESS_ID = 1


def read(request: Request, document: Any) -> BoxFile:
    bare = isinstance(document, list)
    everything = document if bare else document["annotations"]
    found = (
        result_images(request, everything) if bare or not document.get("images") else listed_images(request, document)
    )
    frame_of = {image_key(key): frame for frame, key in found.image_ids.items()}
    known = frame_of.keys() | {image_key(image["id"]) for image in ([] if bare else document.get("images") or [])}
    ids = [annotation["image_id"] for annotation in everything]
    keys = {image_id: image_key(image_id) for image_id in dict.fromkeys(ids)}
    for image_id, key in keys.items():
        if key not in known and not request.options.sequence:
            place = f"{request.path}, annotation {ids.index(image_id) + 1}"
            raise JaxdetError(f"{place}: image_id {key[:40]} is not among the images")
    chosen = {image_id: frame_of[key] for image_id, key in keys.items() if key in frame_of}
    positions = [position for position, image_id in enumerate(ids) if image_id in chosen]
    frames = [chosen[image_id] for image_id in ids if image_id in chosen]
    annotations = [everything[position] for position in positions]

    def where(row: int) -> str:
        return f"{request.path}, annotation {positions[row] + 1}"

    def column(key: str) -> list[Any]:
        return [annotation.get(key) for annotation in annotations]

    for row, box in enumerate(bboxes := column("bbox")):
        if not isinstance(box, list) or len(box) != 4:
            raise JaxdetError(f"{where(row)}: bbox is not a list of four numbers")
    xywh = to_numbers(list(chain.from_iterable(bboxes)), lambda cell: where(cell // 4), "bbox")
    score = optional_scores(column("score"), where)
    categories = [] if bare else document.get("categories") or []
    names = {
        int(item["id"]): str(item["name"]) for item in categories if item.get("name") not in (None, str(item["id"]))
    }
    if not names and bare and request.reference and request.reference.image_ids:
        names = dict(request.reference.detections.class_names)
    boxes = record(
        request,
        where,
        frames,
        xywh_to_xyxy(xywh.reshape(-1, 4)),
        score,
        to_numbers(column("category_id"), where, "category_id", ABSENT),
        names,
        to_numbers(column("track_id"), where, "track_id", ABSENT),
        to_flags(column("iscrowd")),
    )
    # Detectors' exports often list only the images that have boxes, so there a gap means nothing.
    is_truth = request.truth or (request.truth is None and score is None)
    return replace(
        found,
        format="coco-results" if bare else "coco",
        detections=replace(boxes, source_row=np.array(positions, np.int64)),
        scored=score is not None,
        covered=found.covered if is_truth or isinstance(found.covered, range) else None,
        original=document,
    )


def write(draft: Draft) -> bytes:
    bare, template, boxes = draft.format == "coco-results", draft.template, draft.boxes
    document: Any = template.original if template else {"annotations": []}
    originals = document if isinstance(document, list) else document["annotations"]
    images, image_ids = write_images(draft, [] if bare else document.get("images") or [])
    ours = set(template.detections.source_row.tolist()) if template else set()
    category = originals[min(ours)].get("category_id", _CLASSLESS_ID) if ours else _CLASSLESS_ID
    class_ids = [category] * len(boxes) if draft.classless else boxes.class_id.tolist()
    next_id = 1 + max((item["id"] for item in originals if isinstance(item.get("id"), int)), default=0)
    says_frames = bare and (not originals or FRAME_KEY in originals[0])
    annotations = [item for position, item in enumerate(originals) if position not in ours]
    extra, ignored, scores = draft.extra, draft.ignored.tolist(), draft.score.tolist()
    xywh = pixels(xyxy_to_xywh(boxes.xyxy)).tolist()
    for row, (frame, source_row) in enumerate(zip(boxes.frame.tolist(), boxes.source_row.tolist(), strict=True)):
        if draft.new[row]:
            item = {"image_id": image_ids[frame], "category_id": class_ids[row]}
            if says_frames:
                item[FRAME_KEY] = frame
            if not bare or ignored[row]:
                item |= {"id": next_id, "iscrowd": int(ignored[row]), "area": 0}
                next_id += 1
        else:
            item = dict(originals[source_row])
        if draft.moved[row]:
            item["bbox"] = xywh[row]
            if "area" in item:
                item["area"] = round(xywh[row][2] * xywh[row][3], 4)
        if draft.rescored[row] or bare and "score" not in item:
            item["score"] = scores[row]
        if draft.retracked[row]:
            item["track_id"] = int(boxes.track_id[row])
        annotations.append(item | {name: values[row] for name, values in extra.items()})
    if bare:
        return json_bytes(annotations)
    categories = list(document.get("categories") or [])
    missing = {*class_ids, *boxes.class_names} if not categories else set()
    categories += [{"id": key, "name": draft.class_name(key)} for key in sorted(missing, key=str)]
    if not template:
        open_ended = not draft.video and not (draft.source and isinstance(draft.source.covered, np.ndarray))
        document = {"info": {"description": "Written by jaxdet", OPEN_ENDED: open_ended}}
    return json_bytes(document | {"images": images, "annotations": annotations, "categories": categories})
