"""Which frame each COCO `image_id` is. The id itself is an opaque key."""

from dataclasses import replace
from typing import Any

import numpy as np

from jaxdet.boxes import Detections
from jaxdet.errors import JaxdetError
from jaxdet.formats.boxfile import BoxFile, Numbering, Request
from jaxdet.formats.columns import to_numbers, whole
from jaxdet.formats.draft import Draft
from jaxdet.formats.names import Resolved, choose_sequence, image_stem, resolve_names, videos_of
from jaxdet.limits import MAX_FRAME_NUMBER

FRAME_KEY = "frame_index"
"""Our own key, which counts from 0."""
OPEN_ENDED = "video_may_be_longer"
"""Our own key in `info`: the list of images stops at the last box, because no video was at hand."""


def image_key(image_id: object) -> str:
    return str(image_id).removesuffix(".0") if isinstance(image_id, float) else str(image_id)


def _found(request: Request, ids: list[Any], names: list[str], resolved: Resolved) -> BoxFile:
    if not all(isinstance(key, int | float | str) for key in ids):
        raise JaxdetError(f"{request.path}: an image id is neither a number nor a string")
    if len(set(resolved.frames)) < len(ids) or len(set(map(image_key, ids))) < len(ids):
        raise JaxdetError(f"{request.path}: two of its images have the same id or the same frame")
    return BoxFile(
        request.path,
        "coco",
        Detections.concatenate([]),
        True,
        resolved.numbering,
        names=dict(zip(resolved.frames, names, strict=False)),
        image_ids=dict(zip(resolved.frames, ids, strict=True)),
        doubt=resolved.doubt,
    )


def _stated(request: Request, items: list[dict[str, Any]], key: str) -> list[int] | None:
    if not all(key in item for item in items):
        return None

    def where(row: int) -> str:
        return f"{request.path}, image {row + 1}"

    return whole(to_numbers([item[key] for item in items], where, key), where, key).tolist()


def listed_images(request: Request, document: dict[str, Any]) -> BoxFile:
    """The frames of `images`: by our key, else CocoVID's `frame_id`, else by file name."""
    images = document["images"]
    titles = {
        video["id"]: image_stem(str(video.get("name", video.get("file_name", video["id"]))))
        for video in document.get("videos") or []
    }
    if all("video_id" in image for image in images):
        videos = [titles.get(image["video_id"], str(image["video_id"])) for image in images]
    else:
        videos = videos_of(request, [str(image.get("file_name", "")) for image in images])
    images = [image for image, keep in zip(images, choose_sequence(request, videos), strict=True) if keep]
    names = [image_stem(str(image.get("file_name") or image["id"])) for image in images]
    in_folder = request.video and set(names) <= {image.stem for image in request.video.images}
    if (frames := _stated(request, images, FRAME_KEY)) is not None:
        numbering = request.numbering(0)
        resolved = Resolved([numbering.frames(frame) for frame in frames], numbering)
    elif not in_folder and (frames := _stated(request, images, "frame_id")) is not None:
        resolved = resolve_names(request, [f"frame_id {frame}" for frame in frames])
    else:
        resolved = resolve_names(request, names)
    found = _found(request, [image["id"] for image in images], names, resolved)
    listed = np.sort(resolved.frames)
    steps, info = set(np.diff(listed).tolist()), document.get("info")
    open_ended = isinstance(info, dict) and info.get(OPEN_ENDED) is True
    covered: range | np.ndarray | None = None if open_ended else listed
    if len(steps) == 1 and len(listed) > 2 and (step := steps.pop()) > 1:
        covered = range(listed[0], MAX_FRAME_NUMBER if open_ended else listed[-1] + 1, step)
    sizes = {(int(float(image.get("width") or 0)), int(float(image.get("height") or 0))) for image in images}
    return replace(found, covered=covered, size=sizes.pop() if len(sizes) == 1 and min(min(sizes)) > 0 else None)


def result_images(request: Request, results: list[dict[str, Any]]) -> BoxFile:
    """The frames of a bare list: by our key, else by the reference's ids, else by reading ids as image names."""
    by_id = {item["image_id"]: item for item in results}
    items = list({image_key(image_id): item for image_id, item in by_id.items()}.values())
    ids, reference = [item["image_id"] for item in items], request.reference
    if (frames := _stated(request, items, FRAME_KEY)) is not None:
        numbering = request.numbering(0)
        return _found(request, ids, [], Resolved([numbering.frames(frame) for frame in frames], numbering))
    if reference and reference.image_ids and request.frame_base is None:
        known = set(map(image_key, reference.image_ids.values()))
        if known >= set(map(image_key, ids)) or not all("file_name" in item for item in items):
            found = _found(request, [], [], Resolved([], reference.numbering))
            return replace(found, image_ids=reference.image_ids, names=reference.names)
    # Ultralytics turns the name 000012 into the id 12.
    padded = {
        int(image.stem): image.stem
        for image in (request.video.images if request.video else ())
        if image.stem.isdecimal()
    }
    names = [image_stem(str(item.get("file_name") or image_key(item["image_id"]))) for item in items]
    if all("file_name" in item for item in items) or set(ids) <= padded.keys():
        names = [padded.get(key, name) for key, name in zip(ids, names, strict=True)]
    found = _found(request, ids, names, resolve_names(request, names, lists_all=False))
    doubt = (
        f"{request.path}: a list of COCO results does not say which frame an image_id is; give the annotations "
        f"with --coco-images or, if the ids count frames, the first frame's with {request.base_option}"
    )
    return replace(found, doubt=found.doubt and doubt)


def write_images(draft: Draft, originals: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], dict[int, Any]]:
    """The original images with those that new boxes need, and the id of each frame."""
    ids = dict(draft.source.image_ids) if draft.source else {}
    bare = draft.format == "coco-results"
    frames = np.unique(draft.boxes.frame).tolist() if bare else draft.listed_frames()
    names = draft.names(frames) if ids or not bare else {}
    numbering = draft.template.numbering if draft.template and ids else Numbering()
    sample_frame = min(ids, default=0)
    sample = next((image for image in originals if image["id"] == ids.get(sample_frame)), None)
    images, listed = list(originals), set(ids) if originals else set()
    taken = {*map(image_key, ids.values()), *(image_key(image["id"]) for image in originals)}
    spare = 1 + max((int(key) for key in taken if key.isdecimal()), default=0)
    for frame in frames:
        if frame not in ids:
            guess: Any = frame + 1
            if isinstance(like := ids.get(sample_frame), str):
                guess = names[frame]
            elif like is not None:
                guess = like + numbering.numbers(frame) - numbering.numbers(sample_frame)
            ids[frame] = spare + frame if image_key(guess) in taken else guess
            taken.add(image_key(ids[frame]))
        if not bare and frame not in listed:
            images.append(_image(draft, frame, ids[frame], names[frame], sample, numbering))
    return images, ids


def _image(
    draft: Draft, frame: int, image_id: Any, name: str, sample: dict[str, Any] | None, numbering: Numbering
) -> dict[str, Any]:
    if sample is None:
        in_folder = draft.video and frame < len(draft.video.images)
        file_name = draft.video.images[frame].name if draft.video and in_folder else f"{name}.jpg"
        size = dict(zip(("width", "height"), draft.size or (0, 0), strict=True))
        doubted = draft.source and draft.source.doubt
        return {"id": image_id, "file_name": file_name, **size, **({} if doubted else {FRAME_KEY: frame})}
    image = {key: sample[key] for key in ("width", "height", "video_id") if key in sample} | {"id": image_id}
    image |= {key: numbering.numbers(frame) for key in (FRAME_KEY, "frame_id") if key in sample}
    if "file_name" in sample:
        old = str(sample["file_name"])
        folder, _, suffix = old.rpartition(image_stem(old) or ".")
        image["file_name"] = f"{folder}{name}{suffix}"
    return image
