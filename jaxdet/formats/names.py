"""Frames that a file knows only by image name, such as `000012.jpg` or `street_12.txt`."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxdet.errors import JaxdetError
from jaxdet.files import natural_key
from jaxdet.formats.boxfile import Numbering, Request
from jaxdet.limits import MAX_FRAME_NUMBER

_NUMBERED = re.compile(r"(.*?)(?<![0-9])([0-9]{1,15})([^0-9]*)", re.DOTALL)
_IMAGE_SUFFIX = re.compile(r"\.(jpe?g|png|bmp|webp|tiff?|p[pg]m|avif)$", re.IGNORECASE)


class Resolved(NamedTuple):
    frames: list[int]
    numbering: Numbering = Numbering()
    doubt: str | None = None


def image_stem(path: str) -> str:
    """The last part of a path of any system, so that no name leads outside a folder."""
    return _IMAGE_SUFFIX.sub("", re.split(r"[/\\]", path.strip())[-1])


def file_name(stem: str, suffix: str) -> str:
    """A name for an image's labels that a reader will not pass over as hidden, or as the list of classes."""
    return f"_{stem}{suffix}" if stem in ("", "classes") or stem.startswith(".") else f"{stem}{suffix}"


def choose_sequence(request: Request, videos: Sequence[str]) -> list[bool]:
    """Which rows belong to the one video to read, given each row's video."""
    distinct = sorted(set(videos))
    if len(distinct) <= 1:
        return [True] * len(videos)
    chosen = request.options.sequence or (request.video.path.stem if request.video else None)
    if chosen not in distinct:
        raise JaxdetError(
            f"{request.path}: holds {len(distinct)} videos ({', '.join(distinct[:5])}); choose one with --sequence"
        )
    return [video == chosen for video in videos]


def videos_of(request: Request, file_names: Sequence[str]) -> list[str]:
    """The video of each image: its folder or the start of its name, where that alone tells equal numbers apart."""
    parts = [_NUMBERED.fullmatch(image_stem(name)) for name in file_names]
    numbers = [part[2] for part in parts if part]
    starts = [part[1].rstrip("_- ") for part in parts if part]
    asked = request.options.sequence or (request.video and request.video.path.stem in starts)
    if len(numbers) < len(parts) or (len(set(numbers)) == len(numbers) and not asked):
        return [""] * len(file_names)
    folders = [[folder for folder in re.split(r"[/\\]", name)[:-1] if folder != "img1"][-1:] for name in file_names]
    if len({tuple(folder) for folder in folders}) > 1:
        return ["".join(folder) for folder in folders]
    return starts


def resolve_names(
    request: Request, names: Sequence[str], convention: int | None = None, lists_all: bool = True
) -> Resolved:
    """The frame of each distinct name: by the video's own images, else by number, else by the reference's names.

    Args:
        request: The file, with its video and options.
        names: Image names without folder and suffix.
        convention: The number that this format gives the first frame, if it has a rule.
        lists_all: Whether images without boxes are usually named too, so that 1 to n is the whole video.
    """
    if len(set(names)) < len(names):
        raise JaxdetError(f"{request.path}: two of its images have the same name")
    images = {image.stem: frame for frame, image in enumerate(request.video.images)} if request.video else {}
    told = request.frame_base is not None or request.stride > 1
    if not told and (unknown := [name for name in names if name not in images]) != list(names):
        if not unknown:
            return Resolved([images[name] for name in names])
        raise JaxdetError(
            f"{request.path}: {unknown[0]} is not an image of the video; to go by number, give {request.base_option}"
        )
    numbers = _numbers(names)
    if numbers is None:
        doubt = f"{request.path}: its names are not one numbered series; give their folder as the video, or --sequence"
    else:
        base = (
            request.frame_base
            if request.frame_base is not None
            else _evident_base(request, numbers, convention, lists_all)
        )
        if base is not None:
            numbering = Numbering(base, request.stride, request.stride - 1 if convention else 0)
            if max(numbers, default=0) - base > MAX_FRAME_NUMBER:
                raise JaxdetError(f"{request.path}: a frame is past the limit of {MAX_FRAME_NUMBER:,}")
            return Resolved([numbering.frames(number) for number in numbers], numbering)
        doubt = (
            f"{request.path}: its images are numbered {min(numbers)} to {max(numbers)}, which does not say what "
            f"the video's first frame is called; give {request.base_option} 0 or {request.base_option} 1"
        )
    known = {name: frame for frame, name in request.reference.names.items()} if request.reference else {}
    if known.keys() & set(names):
        return Resolved(_join(names, numbers, known))
    position = {name: frame for frame, name in enumerate(sorted(names, key=natural_key))}
    return Resolved([position[name] for name in names], doubt=doubt)


def _numbers(names: Sequence[str]) -> list[int] | None:
    parts = [part for name in names if (part := _NUMBERED.fullmatch(name))]
    numbers = [int(part[2]) for part in parts]
    return numbers if len(set(numbers)) == len(names) and len({(part[1], part[3]) for part in parts}) <= 1 else None


def _evident_base(request: Request, numbers: list[int], convention: int | None, lists_all: bool) -> int | None:
    if 0 in numbers:
        return 0
    if convention is not None or not numbers:
        return convention or 0
    if request.video:
        return 1 if max(numbers) == request.video.frame_count else None
    return 1 if lists_all and max(numbers) == len(numbers) else None


def _join(names: Sequence[str], numbers: list[int] | None, known: Mapping[str, int]) -> list[int]:
    offsets = {known[name] - number for name, number in zip(names, numbers or [], strict=False) if name in known}
    if numbers and len(offsets) == 1:
        frames = (np.array(numbers) + offsets.pop()).tolist()
        taken = set(known.values())
        if all(name in known or frame >= 0 and frame not in taken for name, frame in zip(names, frames, strict=True)):
            return frames
    unused = max(known.values()) + 1
    return [known.get(name, unused + row) for row, name in enumerate(names)]


def shifted(name: str, steps: int) -> str | None:
    """The name so many steps later in the same series."""
    part = _NUMBERED.fullmatch(name)
    return part and f"{part[1]}{int(part[2]) + steps:0{len(part[2]) if part[2].startswith('0') else 1}}{part[3]}"
