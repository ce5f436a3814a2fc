from json import dumps
from pathlib import Path

import jaxdet
from jaxdet.cli.output import say


def run(
    index: Path,
    words: tuple[str, ...] = (),
    /,
    like: Path | None = None,
    concept: str | None = None,
    then: str | None = None,
    within: float = 10.0,
    has: tuple[str, ...] = (),
    top: int = 10,
    json: bool = False,
) -> None:
    """Find the best shots for words, an example image or a learned concept.

    Args:
        index: What `jaxdet index` made.
        words: What the shot shows.
        like: An example image.
        concept: The name of a learned concept.
        then: Words for a second shot, later in the same video.
        within: The most seconds between the two shots.
        has: Conditions on the detector's counts, such as dog, "person>=2" or car=0.
        top: The number of results.
        json: Print a list of {file, start, end, score}.
    """
    text = " ".join(words) if words else None
    hits = jaxdet.search(
        index, text, like=like, concept=concept, then=then, within=within, has=has, top=top, keep_open=False
    )
    if json:
        say(dumps([{"file": hit.file, "start": hit.start, "end": hit.end, "score": hit.score} for hit in hits]))
    elif not hits:
        say("No shot meets all of that. Loosen --has or --within; a sequence needs video, not stills.")
    else:
        say(f"{'score':>7}  {'start':>10}  {'end':>10}  file")
        for hit in hits:
            start, end = (_clock(seconds) if hit.end else "" for seconds in (hit.start, hit.end))
            say(f"{hit.score:7.3f}  {start:>10}  {end:>10}  {hit.file}")


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"
