from pathlib import Path

from jaxdet.cli.adapt import summarise
from jaxdet.cli.output import say


def run(out: Path = Path("demo"), seed: int = 0) -> None:
    """Adapt a simulated detector on a generated clip, with no download, and print AP before and after.

    Args:
        out: The folder for the clip and the results.
        seed: Chooses the clip.
    """
    from jaxdet.jobs.demo import demo

    say("The clip is generated and its detector is simulated. The adaptation is the real one.")
    summarise(demo(out, seed))
