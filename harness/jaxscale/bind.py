"""Give an MPI rank its share of its node's cores. This file stands alone: copy it anywhere."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import warnings
from pathlib import Path

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS")


def bind_rank() -> list[int]:
    """Bind this rank to its share of the node's cores, limit BLAS threads to match, and return its CPUs.

    Call it before importing NumPy or JAX. A binding made by the launcher is kept, and so is a lower thread limit.
    """
    allowed = sorted(os.sched_getaffinity(0))
    rank, ranks = local_rank_and_count()
    cpus = allowed if _already_bound(allowed) else share_of(physical_cores(allowed), rank, ranks)
    threads = max(1, int(min(len(physical_cores(cpus)), cpu_quota() / ranks, _cores_per_rank(allowed, ranks))))
    for name in THREAD_VARIABLES:
        current = os.environ.get(name, "")
        if current.isdigit() and int(current) > 0:
            threads = min(threads, int(current))
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
    # Squeezing a loaded BLAS pool onto fewer cores is itself a cause of the blow-up.
    if not _limit_loaded_pools(threads):
        warnings.warn(
            "bind_rank() did not bind: call it before importing NumPy, or install threadpoolctl", stacklevel=2
        )
        return allowed
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cpus)
    return cpus


def share_of(cores: list[list[int]], rank: int, ranks: int) -> list[int]:
    if ranks >= len(cores):
        return cores[rank % len(cores)]
    return sorted(cpu for core in cores[rank * len(cores) // ranks : (rank + 1) * len(cores) // ranks] for cpu in core)


def physical_cores(cpus: list[int], root: Path = Path("/")) -> list[list[int]]:
    """Group CPUs into cores: SMT siblings share one."""
    cores: dict[str, list[int]] = {}
    for cpu in cpus:
        siblings = _read(root / f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cores.setdefault(siblings or str(cpu), []).append(cpu)
    return list(cores.values())


def cpu_quota(root: Path = Path("/")) -> float:
    """The tightest cgroup v1 or v2 CPU quota above this process, in cores; infinite if there is none."""
    quotas = [float("inf")]
    for folder in cgroup_folders("cpu", root):
        limit = (
            _read(folder / "cpu.max") or f"{_read(folder / 'cpu.cfs_quota_us')} {_read(folder / 'cpu.cfs_period_us')}"
        )
        if re.fullmatch(r"\d+ \d+", limit):
            quotas.append(int(limit.split()[0]) / int(limit.split()[1]))
    return min(quotas)


def cgroup_folders(controller: str, root: Path = Path("/")) -> list[Path]:
    """This process's cgroups for one controller, innermost first."""
    folders = []
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            inner = Path(path.lstrip("/"))
            folders += [root / "sys/fs/cgroup" / controllers / part for part in (inner, *inner.parents)]
    return folders


def local_rank_and_count() -> tuple[int, int]:
    env = os.environ
    for rank, count in (
        ("OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
        ("MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
        ("PMI_LOCAL_RANK", "PMI_LOCAL_SIZE"),
    ):
        if rank in env and count in env:
            return int(env[rank]), int(env[count])
    if "SLURM_STEP_TASKS_PER_NODE" in env:
        # Slurm writes two tasks on each of three nodes and one on a fourth as "2(x3),1".
        runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", env["SLURM_STEP_TASKS_PER_NODE"])
        counts = [int(tasks) for tasks, repeats in runs for _ in range(int(repeats or 1))]
        return int(env["SLURM_LOCALID"]), counts[int(env["SLURM_NODEID"])]
    return 0, 1


def _launcher_cpus() -> set[int]:
    """The CPUs of the nearest ancestor that is not itself part of this rank, such as a wrapper script."""
    pid = os.getppid()
    with contextlib.suppress(OSError, IndexError):
        while re.search(r"(^|\0)(PMI_RANK|OMPI_COMM_WORLD_RANK)=", _read(Path(f"/proc/{pid}/environ"))) or (
            _read(Path(f"/proc/{pid}/cmdline")) == _read(Path("/proc/self/cmdline"))
        ):
            pid = int(_read(Path(f"/proc/{pid}/stat")).rpartition(")")[2].split()[1])
        return os.sched_getaffinity(pid)
    return os.sched_getaffinity(0)


def _already_bound(allowed: list[int]) -> bool:
    if "SLURM_LOCALID" in os.environ and os.environ.get("SLURM_CPUS_ON_NODE", "").isdigit():
        # slurmstepd sees the whole node, so the measure is the job's part of it.
        return len(allowed) < min(int(os.environ["SLURM_CPUS_ON_NODE"]), len(_launcher_cpus()))
    return set(allowed) < _launcher_cpus()


def _cores_per_rank(allowed: list[int], ranks: int) -> float:
    # Ranks bound to a whole socket still share it.
    return len(physical_cores(sorted(_launcher_cpus() | set(allowed)))) / ranks


def _limit_loaded_pools(threads: int) -> bool:
    if "numpy" not in sys.modules:
        return True
    try:
        import threadpoolctl
    except ImportError:
        return False
    for pool in threadpoolctl.ThreadpoolController().lib_controllers:
        pool.set_num_threads(min(threads, pool.num_threads))
    return True


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
