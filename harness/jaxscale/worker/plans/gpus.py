"""Hand a program to XLA's GPU compiler on a machine that has no GPU.

The workload builds its mesh from CPU devices, on which its arrays can exist. Its shardings number the devices, so
the same program and options then compile for as many GPUs.
"""

from __future__ import annotations

import functools
import glob
import mmap
import os
import re
import sys
from typing import Any, NamedTuple

from jaxscale.worker.faults import Unsupported

_GPUS_IN_A_HOST = 8


class Gpu(NamedTuple):
    """Its figures, for a plugin that has none of its own."""

    name: str
    generation: int
    cores: int
    shared_kib: int  # of a core
    bandwidth: float
    cache_mib: int
    clock_ghz: float
    memory: float  # that a program can have, which is less than the nominal size


GPUS = {
    "a100": Gpu("NVIDIA A100-SXM4-80GB", 8, 108, 164, 2.039e12, 40, 1.41, 85.1e9),
    "h100": Gpu("NVIDIA H100 80GB HBM3", 9, 132, 228, 3.35e12, 50, 1.98, 84.94e9),
    "h200": Gpu("NVIDIA H200 141GB HBM3e", 9, 132, 228, 4.8e12, 50, 1.98, 151.4e9),
    "b200": Gpu("NVIDIA B200", 10, 148, 228, 8e12, 126, 1.965, 191.5e9),
}
_DESCRIPTION = """gpu_device_info {{
  threads_per_block_limit: 1024 threads_per_warp: 32 threads_per_core_limit: 2048 fpus_per_core: {fpus}
  shared_memory_per_block: 49152 shared_memory_per_block_optin: {optin} shared_memory_per_core: {shared}
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  registers_per_core_limit: 65536 registers_per_block_limit: 65536
  core_count: {gpu.cores} memory_bandwidth: {gpu.bandwidth:.0f} l2_cache_size: {cache} clock_rate_ghz: {gpu.clock_ghz}
  device_memory_size: {gpu.memory:.0f} cuda_compute_capability {{ major: {gpu.generation} }}
}}
platform_name: "CUDA" device_description_str: "{gpu.name}"
"""
_LIBRARIES = "dnn_version_info { major: 9 minor: 10 } runtime_version { major: 12 minor: 9 }"


class Target(NamedTuple):
    text: str
    memory: int
    is_the_plugins: bool  # and not ours


class _Compiled(BaseException):
    """Carries the GPU's executable past JAX, which would try to load it."""


def pose_as_gpus() -> None:
    """For a workload that asks for GPUs by name, or chooses its code by the backend."""
    jax = sys.modules["jax"]

    def of_the_cpu(function: Any) -> Any:
        def asked(*args: Any, **kwargs: Any) -> Any:
            kwargs.pop("backend", None)
            return function(*(one for one in args if one not in ("gpu", "cuda")), **kwargs)

        return asked

    for name in ("devices", "local_devices", "device_count", "local_device_count"):
        setattr(jax, name, of_the_cpu(getattr(jax, name)))
    vars(jax)["default_backend"] = lambda: "gpu"


@functools.cache
def target_of(name: str) -> Target:
    gpu = GPUS[name]
    for path in (
        one for folder in sys.path for one in glob.glob(os.path.join(glob.escape(folder), "jax_plugins/xla_cuda*/*.so"))
    ):
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as library:
            ending = f'device_description_str: "{gpu.name}"'.encode()
            if (end := library.find(ending)) > 0:
                text = library[library.rfind(b"gpu_device_info {", 0, end) : end + len(ending)].decode()
                text += "" if "dnn_version" in text else f"\n{_LIBRARIES}"
                return Target(text, int(re.findall(r"device_memory_size: (\d+)", text)[0]), is_the_plugins=True)
    shared, fpus = gpu.shared_kib * 1024, 64 if gpu.generation == 8 else 128
    text = _DESCRIPTION.format(gpu=gpu, fpus=fpus, shared=shared, optin=shared - 1024, cache=gpu.cache_mib * 2**20)
    return Target(text + _LIBRARIES, int(gpu.memory), is_the_plugins=False)


def temporaries_with_cublas(name: str, jitted: Any, args: tuple[Any, ...], plan: str) -> int:
    """What the program needs if its matrix products go to cuBLAS, or 0 if none can.

    Without a GPU the compiler fuses them with their neighbours. With one it times both forms, and often takes cuBLAS,
    whose operands and results are all stored.
    """
    if not re.search(r'"__triton\w*gemm', plan):
        return 0
    try:
        executable = compiled_for(name, jitted, args, xla_gpu_enable_triton_gemm=False)
    except Unsupported:
        return 0
    return int(executable.get_compiled_memory_stats().temp_size_in_bytes)


def compiled_for(name: str, jitted: Any, args: tuple[Any, ...], **flags: bool) -> Any:
    """XLA's executable, which is never loaded."""
    from jax._src import compiler
    from jax.experimental import topologies

    def compile_it(backend: Any, module: Any, devices: Any, options: Any, *args: Any, **kwargs: Any) -> None:
        count = devices.size
        width = max(size for size in range(1, _GPUS_IN_A_HOST + 1) if count % size == 0)
        topology = f"1x{count // width}x{width}"
        gpus = topologies.get_topology_desc(
            platform="cuda", target_config=target_of(name).text, topology=topology
        ).devices
        device_list = sys.modules["jax._src.lib"].xla_client.DeviceList(tuple(gpus))
        raise _Compiled(gpus[0].client.compile(module, executable_devices=device_list, compile_options=options))

    traced, usual = jitted.trace(*args), compiler.compile_or_get_cached
    vars(compiler)["compile_or_get_cached"] = compile_it
    try:
        traced.lower(lowering_platforms=("cuda",)).compile(flags or None)
    except _Compiled as done:
        return done.args[0]
    except (RuntimeError, NotImplementedError, ValueError, AttributeError) as error:
        said = str(error).strip().splitlines()[0][:300]
        raise Unsupported(f"it cannot be compiled for {name} without such a GPU: {said}") from error
    finally:
        vars(compiler)["compile_or_get_cached"] = usual
    raise Unsupported(f"this release does not hand its programs to the compiler for {name}")
