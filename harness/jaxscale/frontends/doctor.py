"""Say what this machine can run, and what would disturb a measurement."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from jaxscale import worker
from jaxscale.bind import THREAD_VARIABLES, cpu_quota
from jaxscale.common.cache import cache_folder
from jaxscale.common.errors import UsageError
from jaxscale.common.secrets import note_words
from jaxscale.environments import build, catalogue, machine, select
from jaxscale.environments.existing import active_environment, user_environment
from jaxscale.environments.lock import exclusive_use
from jaxscale.environments.pythons import installed_python
from jaxscale.judge.thresholds import DISTURBING_CORES
from jaxscale.measure.launch import job
from jaxscale.measure.launch.launchers import choose_launcher, command_for
from jaxscale.model.cases import Case, Workload
from jaxscale.model.environments import Environment
from jaxscale.worker.limits import cpuset, read_text
from jaxscale.worker.xla_flags import flags_in


class Check(NamedTuple):
    """One line of the report."""

    fine: bool
    text: str


def examine(python: str | None, mpi: str | None, launcher: str | None) -> Iterator[Check]:
    machine.require_linux()
    note_words((launcher or "").split())
    environment = user_environment(python) if python else active_environment() or _newest_built()
    yield from _hardware()
    yield from risky_settings(os.environ, len(os.sched_getaffinity(0)))
    yield from _releases()
    if environment is None:
        yield Check(False, "no environment to try a launcher in; `jaxscale releases --build latest`, or give --python")
        return
    yield Check(True, f"environment: jax {environment.jax} at {environment.python}")
    try:
        yield from _launcher(environment, mpi, launcher)
    except UsageError as error:
        yield Check(False, str(error))


def _hardware() -> Iterator[Check]:
    hardware, allowed = machine.hardware(), len(os.sched_getaffinity(0))
    yield Check(
        True, f"{hardware.cpu}, {hardware.memory_gb} GB; fair share counts {hardware.cores:g} cores ({allowed} CPUs)"
    )
    if cpu_quota() < allowed:
        yield Check(
            False,
            f"a quota allows {cpu_quota():g} cores, but BLAS starts {allowed} threads; set OPENBLAS_NUM_THREADS",
        )
    if allowed < len(cpuset()):
        yield Check(False, f"this shell is bound to {allowed} of {len(cpuset())} CPUs, and every rank inherits that")
    busy = psutil.cpu_percent(0.5) / 100 * (psutil.cpu_count() or 1)
    yield Check(busy < DISTURBING_CORES, f"other programs keep {busy:.1f} cores busy")
    if not read_text("/proc/self/syscall"):
        yield Check(False, "this kernel hides /proc/PID/syscall, so some hangs will be reported as timeouts")


def risky_settings(environ: Mapping[str, str], cpus: int) -> Iterator[Check]:
    limits = {name: environ[name] for name in THREAD_VARIABLES if name in environ}
    listed = " ".join(f"{name}={value}" for name, value in limits.items())
    if not limits and cpus > 1:
        yield Check(
            False,
            f"BLAS threads are not limited: every rank will start {cpus}, which spin against each other; "
            "set OPENBLAS_NUM_THREADS=1 or call jaxscale.bind_rank() in real jobs",
        )
    elif any(value != "1" for value in limits.values()):
        yield Check(False, f"{listed}: BLAS threads spin once ranks times threads exceeds {cpus} CPUs")
    elif limits:
        yield Check(
            False, f"{listed} is inherited by every launch, and hides a blow-up that jobs without it would have"
        )
    if stray := [word for word in flags_in(environ.get("XLA_FLAGS", "")).split() if not word.startswith("--")]:
        yield Check(False, f"XLA_FLAGS: {stray[0]} is not a flag; it does nothing, and XLA drops every flag after it")
    if "JAX_COMPILATION_CACHE_DIR" in environ:
        yield Check(False, "JAX_COMPILATION_CACHE_DIR is set, so first calls may load code instead of compiling it")
    if "PYTHONPATH" in environ:
        yield Check(False, "PYTHONPATH is inherited by every launch, and can put other packages before a release's own")


def _releases() -> Iterator[Check]:
    try:
        catalogue.releases(refresh=True)
        newest = select.find("latest")
    except UsageError as error:
        yield Check(False, f"{error}; only environments that are already built will work")
        return
    yield Check(True, f"the package index answers; the newest release is {newest.version}")
    if installed_python(newest) is None:
        yield Check(
            False, f"jax {newest.version} needs Python {' or '.join(newest.pythons)}, which will have to be downloaded"
        )
    free = shutil.disk_usage(cache_folder()).free / 1e9
    yield Check(free > 2, f"{free:.0f} GB are free for environments in {cache_folder()}")


def _newest_built() -> Environment | None:
    built = [release for release in catalogue.releases(offline=True) if build.is_built(build.folder_for(release))]
    return build.release_environment(built[-1]) if built else None


def _launcher(environment: Environment, mpi: str | None, custom: str | None) -> Iterator[Check]:
    launcher = choose_launcher(environment, several=True, mpi=mpi, custom=custom)
    nodes, probe = int(os.environ.get("SLURM_JOB_NUM_NODES", "1")), Path(worker.__file__).parent / "probes/node.py"
    case = Case(Workload("probe", probe, ""), environment, ranks=max(2, nodes), nodes=nodes, launcher=launcher)
    cache_folder().mkdir(parents=True, exist_ok=True)
    with exclusive_use(), tempfile.NamedTemporaryFile(dir=cache_folder()) as fresh:
        command = command_for(
            case, [str(environment.python), "-c", probe.read_text(), fresh.name, str(probe), os.getcwd()]
        )
        try:
            done = subprocess.run(
                command, env=job.variables(case), capture_output=True, text=True, input="", timeout=60
            )
        except subprocess.TimeoutExpired:
            raise UsageError(f"{command[0]} did not start {case.ranks} ranks within 60 s") from None
    ranks = [json.loads(line) for line in re.findall(r"^probe (.*)$", done.stdout, re.MULTILINE)]
    if len(ranks) != case.ranks:
        raise UsageError(
            f"{command[0]} started {len(ranks)} of {case.ranks} ranks: {' '.join(done.stderr.split())[-300:]}"
        )
    yield from compare_ranks(Path(command[0]).name, ranks)


def compare_ranks(launcher: str, ranks: list[dict[str, Any]]) -> Iterator[Check]:
    nodes = len({rank["node"] for rank in ranks})
    if any(rank["size"] != len(ranks) for rank in ranks):
        yield Check(
            False, f"{launcher} starts separate jobs of size one: mpi4py loads another MPI; see --mpi and --launcher"
        )
    else:
        yield Check(True, f"{launcher} starts {len(ranks)} ranks as one job on {nodes} node(s)")
    unseen = sorted({f"{rank['node']} cannot see {path}" for rank in ranks for path in rank["missing"]})
    for text in unseen:
        yield Check(False, f"{text}; jaxscale, JAXSCALE_CACHE and your program must be on a shared file system")
    if not unseen:
        yield Check(True, "every node sees the cache folder, jaxscale and the current folder")
    same = len({rank["environment"] for rank in ranks}) == 1
    yield Check(
        same, "every node has the same environment" if same else "the nodes differ in their Python or its packages"
    )
