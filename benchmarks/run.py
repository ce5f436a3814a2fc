"""Time jaxdet beside its peers: python benchmarks/run.py [--only NAME...] [--json FILE]"""

import json as json_format
import os
from importlib import import_module
from pathlib import Path

import tyro

# Each name is a function of that module which returns a `harness.Race`.
MODULES = {
    "level1": "hierarchy_races",
    "hierarchy": "hierarchy_races",
    "train_step": "hierarchy_races",
    "detr": "model_races",
    "siglip": "model_races",
    "resnet": "model_races",
    "detect_job": "detect_race",
    "index_job": "index_job_race",
    "evaluate": "file_races",
    "decode": "file_races",
    "box_pooling": "index_races",
    "svm": "index_races",
    "shots": "shot_race",
}


def main(only: tuple[str, ...] = tuple(MODULES), json: Path | None = None) -> None:
    """Time jaxdet beside its peers.

    Args:
        only: The benchmarks to run.
        json: Also write the rows to this file.
    """
    if unknown := set(only) - set(MODULES):
        raise SystemExit(f"no benchmark named {', '.join(sorted(unknown))}: choose from {', '.join(MODULES)}")
    # The peers need room on the same GPU.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    from harness import measure

    rows = []
    for name in only:
        for row in measure(name, getattr(import_module(MODULES[name]), name)()):
            rows.append(row)
            print(
                f"{name:12} {row['seconds'] * 1e3:10.4g} ms (first call {row['first_call_seconds']:.1f} s)  "
                f"{row['peer']:16} {row['peer_seconds'] * 1e3:10.4g} ms ({row['peer_setting']})  {row['speed']:.2f}x",
                flush=True,
            )
    if json:
        json.parent.mkdir(parents=True, exist_ok=True)
        json.write_text(json_format.dumps(rows, indent=2) + "\n")


if __name__ == "__main__":
    tyro.cli(main)
