"""What a keeper reads of its host: where the rank has started, how busy it is, and how much memory is left."""

from __future__ import annotations

import os

from jaxscale.bind import cpu_quota
from jaxscale.worker import limits, settings
from jaxscale.worker.channel import Channel
from jaxscale.worker.limits import number_after, read_text
from jaxscale.worker.protocol import Hello
from jaxscale.worker.supervision import network


def whereabouts(worker: int, channel: Channel) -> Hello:
    granted = os.environ.get("SLURM_CPUS_ON_NODE", "")
    cpus = limits.cpuset()
    cores = limits.usable_cores(cpus)
    node = os.environ.get("SLURMD_NODENAME") or os.uname().nodename
    per_cpu = limits.cores_per_slurm_cpu(channel.job.slurm_cpus.get(node))
    return Hello(
        node=node,
        hostname=os.uname().nodename,
        host=read_text("/proc/sys/kernel/random/boot_id"),
        host_cores=cores,
        node_cores=max(1.0, int(granted) * per_cpu) if granted.isdigit() else cores,
        cpu=limits.cpu_model(),
        memory_gb=round(number_after("MemTotal", read_text("/proc/meminfo")) / 2**20),
        quota=cpu_quota() if cpu_quota() < len(cpus) else None,
        cpus=sorted(os.sched_getaffinity(0)),
        worker_pid=worker,
        addresses=network.own_addresses(),
        missed=settings.missed(channel.folder),
        unasked=settings.unasked(channel.folder),
    )


def busy_seconds(cpus: list[int]) -> float:
    names = {f"cpu{cpu}" for cpu in cpus}
    rows = [row for row in map(str.split, read_text("/proc/stat").splitlines()) if row and row[0] in names]
    return sum(int(ticks) for row in rows for ticks in row[1:4]) / os.sysconf("SC_CLK_TCK")


def memory_kills() -> int:
    return number_after("oom_kill", read_text("/proc/vmstat"))


def is_exhausting_memory(pid: int) -> bool:
    """Act before the kernel does, since a machine that is out of memory thrashes for minutes first."""
    memory = read_text("/proc/meminfo")
    total = number_after("MemTotal", memory)
    if number_after("MemAvailable", memory) > min(0.03 * total, 2**20):
        return False
    return number_after("RssAnon", read_text(f"/proc/{pid}/status")) > 0.1 * total
