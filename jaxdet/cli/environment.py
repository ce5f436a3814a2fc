"""JAX's settings for the command line. They are set through the environment, so that JAX need not be imported."""

import os
from contextlib import suppress
from pathlib import Path

_CACHE_BYTES = 2**30


def prepare_environment() -> None:
    """Keep compiled code between runs, and take GPU memory only as needed. The user's own settings win."""
    defaults = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and (folder := _private_cache()):
        defaults |= {"JAX_COMPILATION_CACHE_DIR": str(folder), "JAX_COMPILATION_CACHE_MAX_SIZE": str(_CACHE_BYTES)}
    for name, value in defaults.items():
        os.environ.setdefault(name, value)


def _private_cache() -> Path | None:
    """The cache holds code that will be run, so there is none unless only this user can write to it."""
    with suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "jaxdet", "compiled")
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.stat()
        if os.name == "nt" or (status.st_uid == os.getuid() and not status.st_mode & 0o022):
            return folder if os.access(folder, os.W_OK) else None
    return None
