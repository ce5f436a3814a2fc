"""What the test cluster's workers run first: stand-in models, and one death in the middle of a file."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import colour_world


class DiesOnce(colour_world.Describer):
    def describe(self, rgb):
        with suppress(FileExistsError):
            Path(os.environ["JAXDET_TEST_DEATH"]).touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
        return super().describe(rgb)


def prepare():
    colour_world.index.load_describer = lambda settings: DiesOnce()
