"""What this process may use of the machine, which can be less than the hardware has."""

from __future__ import annotations

import os
import platform
import re
from pathlib import Path

from jaxscale.bind import cgroup_folders, cpu_quota, physical_cores


def read_text(path: str | Path) -> str:
    """The files of /proc vanish with their process and differ between kernels, so a missing one reads as empty."""
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def number_after(name: str, text: str) -> int:
    found = re.search(rf"^{name}:?\s+(\d+)", text, re.MULTILINE)
    return int(found.group(1)) if found else 0


def cpu_model() -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", read_text("/proc/cpuinfo"), re.MULTILINE))
    # Virtual machines give one name to several generations of processor.
    generation = [fields[key] for key in ("cpu family", "model", "CPU implementer", "CPU part") if key in fields]
    return f"{fields.get('model name', platform.machine())} {'-'.join(generation)}".strip()


def usable_cores(cpus: list[int] | None = None, root: Path = Path("/")) -> float:
    """Physical cores within the affinity mask and the quota. An SMT sibling is no second core."""
    cores = len(physical_cores(sorted(os.sched_getaffinity(0)) if cpus is None else cpus, root))
    return min(float(cores), cpu_quota(root))


def cores_per_slurm_cpu(counted: int | None, root: Path = Path("/")) -> float:
    """Slurm's CPUs are threads, unless it counts no more of them on this node than there are cores."""
    online = parse_cpus(read_text(root / "sys/devices/system/cpu/online")) or sorted(os.sched_getaffinity(0))
    cores = len(physical_cores(online, root))
    return 1.0 if counted and counted <= cores else cores / len(online)


def cpuset() -> list[int]:
    """The CPUs that this process could ask for, whatever it is bound to now."""
    for folder in cgroup_folders("cpuset"):
        listed = read_text(folder / "cpuset.cpus.effective") or read_text(folder / "cpuset.effective_cpus")
        if listed.strip():
            return parse_cpus(listed)
    return parse_cpus(read_text("/sys/devices/system/cpu/online")) or sorted(os.sched_getaffinity(0))


def parse_cpus(listed: str) -> list[int]:
    spans = re.findall(r"(\d+)(?:-(\d+))?", listed)
    return [cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)]
