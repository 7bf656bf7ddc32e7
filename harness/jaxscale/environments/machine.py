"""This machine's hardware and memory."""

import platform
import sys

import psutil

from jaxscale.bind import cgroup_folders
from jaxscale.common.errors import UsageError
from jaxscale.model.launches import Hardware
from jaxscale.worker.limits import cpu_model, number_after, read_text, usable_cores


def require_linux() -> None:
    if sys.platform != "linux":
        raise UsageError(f"measuring needs Linux, because it watches ranks through /proc; this is {sys.platform}")


def hardware() -> Hardware:
    return Hardware(cpu_model(), platform.machine(), usable_cores(), round(psutil.virtual_memory().total / 2**30))


def available_memory() -> int:
    """Bytes that can still be used, within any cgroup's limit."""
    room = [psutil.virtual_memory().available]
    for folder in cgroup_folders("memory"):
        limit = read_text(folder / "memory.max") or read_text(folder / "memory.limit_in_bytes")
        if limit.strip().isdigit():
            # The files that it has cached count as used, but give way.
            used = read_text(folder / "memory.stat")
            room.append(int(limit) - (number_after("anon", used) or number_after("total_rss", used)))
    return int(min(room))
