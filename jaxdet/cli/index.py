from pathlib import Path

import jaxdet
from jaxdet.cli.output import complain, say


def run(
    folder: Path,
    /,
    out: Path,
    keyframes: bool = False,
    backbone: str | None = None,
    detector: str | None = None,
    ray: str | None = None,
) -> int:
    """Index a folder of videos and stills. Run it again to take in what has changed.

    Args:
        folder: Searched at any depth.
        out: The index, which is a folder. An existing index keeps its settings.
        keyframes: Take each subfolder for one video, and its images for that video's shots.
        backbone: For whole images: siglip2 (the default), resnet50, or such a model's folder or Hub name.
        detector: A DETR model's folder or Hub name.
        ray: The address of a Ray cluster, such as `auto`, whose nodes see the same paths.
    """
    report = jaxdet.build_index(folder, out, keyframes=keyframes or None, backbone=backbone, detector=detector, ray=ray)
    for problem in report.problems:
        complain(problem)
    say(
        f"Indexed {report.shots:,} shots of {report.indexed:,} files in {out}; {report.unchanged:,} files unchanged, "
        f"{report.removed:,} removed, {len(report.problems):,} unreadable or damaged"
    )
    return 1 if report.problems else 0
