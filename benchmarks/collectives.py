from typing import Any

from jaxscale import Cases, Family

KINDS = ["all_reduce", "all_gather", "reduce_scatter", "all_to_all", "ppermute"]
SIZES = [2**10, 2**17, 2**24]
# Each way to run them, as its workload, devices and ranks.
WAYS = {
    "2 devices": ("across_devices", 2, 1),
    "8 devices": ("across_devices", 8, 1),
    "2 processes": ("across_processes", 1, 2),
    "2 MPI ranks": ("by_mpi", 1, 2),
}


def _point(kind: str, size: int, way: str) -> Any:
    workload, devices, ranks = WAYS[way]
    return f"{workload}(kind={kind},size={size})", devices, ranks


class Collectives(Family):
    """Each collective by JAX, with mpi4py's beside it as the yardstick."""

    _prefix = "collectives"
    cases = tuple(
        Cases(f"workloads/{target}", {"kind": KINDS, "size": SIZES}, devices=devices, ranks=ranks)
        for target, devices, ranks in (
            ("timed_collectives.py:across_devices", (2, 8), (1,)),
            ("process_collectives.py:across_processes", (1,), (2,)),
            ("timed_collectives.py:by_mpi", (1,), (2,)),
        )
    )

    def track_latency(self, kind: str, way: str) -> object:
        """The time of one call at the smallest size."""
        return self._samples(_point(kind, SIZES[0], way), lambda run_s: run_s)

    def track_bus_bandwidth(self, kind: str, size: int, way: str) -> object:
        """bytes / time, times 2(n-1)/n for an all-reduce, 1 for ppermute and else (n-1)/n. More is better."""
        count = WAYS[way][1] * WAYS[way][2]
        factor = 1 if kind == "ppermute" else (2 if kind == "all_reduce" else 1) * (count - 1) / count
        return self._samples(_point(kind, size, way), lambda run_s: size * factor / run_s / 1e9)

    vars(track_latency).update(params=[KINDS, list(WAYS)], param_names=["kind", "way"], unit="seconds", metric="run")
    vars(track_bus_bandwidth).update(
        params=[KINDS, SIZES, list(WAYS)], param_names=["kind", "size", "way"], unit="GB/s", metric="run", is_rate=True
    )
