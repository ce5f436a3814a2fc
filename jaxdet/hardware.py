"""What suits the machine at hand: its number type, and whether kernels should be laid out for a CPU's cache."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

_NATIVE_BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16"}


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


@cache
def _cpu_flags() -> frozenset[str]:
    with suppress(OSError):
        return frozenset(Path("/proc/cpuinfo").read_text().split())
    return frozenset()


def compute_dtype() -> np.dtype:
    """bfloat16 where the hardware multiplies it natively. Elsewhere it is emulated, and float32 is faster."""
    native = not on_cpu() or _NATIVE_BFLOAT16_FLAGS & _cpu_flags()
    return np.dtype(jnp.bfloat16 if native else jnp.float32)


def fastest_dtype() -> np.dtype:
    """For models whose accuracy holds in bytes: int8 on a CPU with VNNI, which is twice as fast as bfloat16 there."""
    return np.dtype(np.int8) if on_cpu() and "avx512_vnni" in _cpu_flags() else compute_dtype()
