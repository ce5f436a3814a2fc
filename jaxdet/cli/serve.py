import sys
from pathlib import Path

import jaxdet
from jaxdet.cli.output import say


def run(index: Path, /, host: str = "127.0.0.1", port: int = 8765, token: str | None = None) -> None:
    """Serve a local page to search, watch and label an index.

    Args:
        index: What `jaxdet index` made.
        host: The address to listen on. Any but loopback needs a token, which is made up if none is given.
        port: 0 takes any free port.
        token: What visitors must show.
    """
    jaxdet.serve_index(index, host=host, port=port, token=token, announce=_announce)


def _announce(url: str) -> None:
    say(f"Serving at {url} (Ctrl-C stops it)")
    sys.stdout.flush()
