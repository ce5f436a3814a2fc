"""The command line: one module a command, each a thin shell over one function of `jaxdet.jobs`."""

import sys
from collections.abc import Sequence
from importlib import import_module

from jaxdet.cli.environment import prepare_environment
from jaxdet.cli.output import complain, show_warnings
from jaxdet.errors import JaxdetError

COMMANDS: list[str] = [
    "demo",
    "detect",
    "adapt",
    "evaluate",
    "convert",
    "render",
    "shots",
    "index",
    "learn",
    "rank",
    "search",
    "serve",
]


def _dispatch(arguments: list[str]) -> int | None:
    # Imported here, where Ctrl-C is caught.
    import tyro

    # Only the chosen command is imported, so that none pays for another's dependencies.
    chosen = [name for name in COMMANDS if arguments[:1] == [name]] or COMMANDS
    commands = {name: import_module(f"jaxdet.cli.{name}").run for name in chosen}
    return tyro.extras.subcommand_cli_from_dict(
        commands,
        prog="jaxdet",
        description="Adapt an object detector to one video without labels, and search video archives.",
        args=arguments or ["--help"],
        config=(
            tyro.conf.OmitArgPrefixes,
            tyro.conf.FlagCreatePairsOff,
            tyro.conf.DisallowNone,
            tyro.conf.PositionalMetavarFromFieldName,
        ),
    )


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if argv is None:
        prepare_environment()
    arguments = list(sys.argv[1:] if argv is None else argv)
    show_warnings()
    try:
        status = _dispatch(arguments)
    except JaxdetError as error:
        complain(str(error))
        return 1
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 1
    except KeyboardInterrupt:
        complain("interrupted")
        return 130
    return status or 0
