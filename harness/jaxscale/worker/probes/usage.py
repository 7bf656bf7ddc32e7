"""What a worker records about itself: time on and waiting for cores, memory, thread pools, versions and devices."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import platform
import sys
import threading
import time
from typing import Any

from jaxscale.worker.limits import number_after, read_text
from jaxscale.worker.supervision import native

_PACKAGES = ("jax", "jaxlib", "numpy", "scipy", "diffrax", "equinox", "mpi4py")


class Usage:
    """The processor time used since this was made."""

    def __init__(self) -> None:
        self._threads, self._cpu = native.thread_times(os.getpid()), time.process_time()

    def per_call(self, calls: int) -> dict[str, float]:
        cpu = time.process_time() - self._cpu
        python_threads = {thread.native_id for thread in threading.enumerate()}
        own_name, waited, in_pools = read_text("/proc/self/comm"), 0.0, 0.0
        for tid, (ran, queued) in native.thread_times(os.getpid()).items():
            ran_before, queued_before = self._threads.get(tid, (0.0, 0.0))
            waited += queued - queued_before
            # XLA names its threads, while BLAS and OpenMP leave theirs with the name of the process.
            if tid not in python_threads and read_text(f"/proc/self/task/{tid}/comm") == own_name:
                in_pools += ran - ran_before
        return {"cpu_s": cpu / calls, "pool_cpu_s": in_pools / calls, "core_wait_s": waited / calls}


def heap_now() -> int:
    """Resident bytes that no file backs, after handing freed ones back to the system."""
    gc.collect()
    with contextlib.suppress(AttributeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)
    return 1024 * number_after("RssAnon", read_text("/proc/self/status"))


def heap_peak() -> int:
    """Mapped libraries are left out: how much of them is resident depends on what ran earlier."""
    status = read_text("/proc/self/status")
    return 1024 * (number_after("VmHWM", status) - number_after("RssFile", status) - number_after("RssShmem", status))


def reset_peak() -> None:
    with contextlib.suppress(OSError), open("/proc/self/clear_refs", "w") as file:
        file.write("5")


def surroundings() -> dict[str, Any]:
    loaded = {name: str(getattr(sys.modules[name], "__version__", "")) for name in _PACKAGES if name in sys.modules}
    return {
        "packages": {"python": platform.python_version(), **loaded},
        "cpus": sorted(os.sched_getaffinity(0)),
        "threads": _largest_pool(),
        **devices(),
    }


def devices() -> dict[str, Any]:
    if not getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None):
        return {}  # asking would start a backend that the program never used
    local = sys.modules["jax"].local_devices()
    return {"devices": len(local), "platform": local[0].platform, "device_kind": local[0].device_kind}


def _largest_pool() -> int:
    """Ask each loaded BLAS or OpenMP library directly, since a user's environment may lack threadpoolctl."""
    mapped = {line.split(None, 5)[-1] for line in read_text("/proc/self/maps").splitlines()}
    getters = [f"{prefix}openblas_get_num_threads{suffix}" for prefix in ("", "scipy_") for suffix in ("", "64_")]
    getters += ["MKL_Get_Max_Threads", "bli_thread_get_num_threads", "omp_get_max_threads"]
    sizes = [0]
    for path in mapped:
        if any(
            part in os.path.basename(path) for part in ("openblas", "mkl_rt", "libblis", "libgomp", "omp5", "libomp")
        ):
            with contextlib.suppress(OSError):
                library = ctypes.CDLL(path, mode=os.RTLD_NOLOAD)
                sizes += [getattr(library, name)() for name in getters if hasattr(library, name)][:1]
    return max(sizes)
