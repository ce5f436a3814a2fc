"""What suits the machine at hand: its number type, and whether kernels should be laid out for a CPU's cache."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

_NATIVE_BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16"}
_ACCELERATOR_CALLS = 4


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


def has_fused_attention() -> bool:
    """cuDNN's, which needs an NVIDIA GPU from Ampere on. It is not used across several devices."""
    device, *others = jax.local_devices()
    return not others and "cuda" in device.client.platform_version and float(device.compute_capability) >= 8


def kept_apart(result: jax.Array) -> jax.Array:
    """The result of an inner `jit`, which a CPU is to store. Fused into its users, it would be computed in each."""
    return set_xla_metadata(result, inlineable="false") if on_cpu() else result


def calls_at_once(most_on_a_cpu: int) -> int:
    """How many threads should each run a compiled function on batches of their own.

    A core that has a batch to itself is faster than one that shares each product with another core, and an
    accelerator computes one batch while the next are copied. Several devices must take their calls in one order.
    """
    if jax.local_device_count() > 1:
        return 1
    return min(os.cpu_count() or 1, most_on_a_cpu) if on_cpu() else _ACCELERATOR_CALLS


def batch_mesh(rows: int | None = None) -> Mesh:
    """The local devices along the axis `batch`. With `rows`, as many of them as divide a batch of that size."""
    devices = jax.local_devices()
    count = max(count for count in range(1, len(devices) + 1) if not rows or rows % count == 0)
    return Mesh(devices[:count], ("batch",), axis_types=(AxisType.Auto,))


def shardings(rows: int) -> tuple[NamedSharding, NamedSharding]:
    """For a batch of `rows` split over the devices, and for what each of them needs whole."""
    mesh = batch_mesh(rows)
    return NamedSharding(mesh, PartitionSpec("batch")), NamedSharding(mesh, PartitionSpec())
