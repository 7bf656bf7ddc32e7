"""What the workers of one launch are told: a job file, and their environment variables."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import asv_runner

from jaxscale import worker
from jaxscale.axes.nodes import allocated_nodes
from jaxscale.common.privacy import digest, is_tuning_variable, tuning_variables
from jaxscale.common.trees import own_files
from jaxscale.environments.existing import bytecode_variables
from jaxscale.environments.machine import hardware
from jaxscale.measure.launch.launchers import command_for, slurm_cpus
from jaxscale.model.cases import Case, CaseId
from jaxscale.store.public import BUILT_IN_FAMILIES
from jaxscale.targets.asv_settings import asv_settings
from jaxscale.targets.notebook import cells_of, cells_that_may_raise, is_notebook
from jaxscale.worker.accelerators import VISIBLE_GPUS
from jaxscale.worker.protocol import Job, LoopCalls, Profiling, Project
from jaxscale.worker.xla_flags import DEVICE_FLAG, flags_in

_SEARCH_PATHS = ("PYTHONPATH", "LD_LIBRARY_PATH")
# srun would ask for these again in each step, which one on fewer nodes or with other ranks cannot get.
_TOTALS_OF_A_JOB = ("SLURM_GPUS", "SLURM_NTASKS_PER_NODE", "SLURM_NTASKS_PER_GPU")
_REHEARSED_COUNTS = range(2, 17)  # one device shards nothing, and many take long to run on a few cores


class Pace(NamedTuple):
    """How long a case's calls are timed: alone, and in each turn beside another side."""

    alone_s: float
    burst_s: float


def pace_of(case: Case) -> Pace:
    return Pace(0.03, 0.004) if case.workload.family else Pace(0.1, 0.01)


def job_for(
    cases: Sequence[Case],
    *,
    profiling: Profiling | None = None,
    track_files: bool = False,
    takes_turns: bool = False,
    lists: bool = False,
    loop_calls: Mapping[CaseId, LoopCalls] | None = None,
) -> Job:
    first = cases[0]
    built_in = first.workload.family is not None
    return Job(
        driver=first.workload.driver,
        path=str(path_of(first)),
        argv=[_in_its_commit(first, first.filled_in(word)) for word in first.workload.argv],
        entries=[case.workload.entry or "" for case in cases],
        params=[dict(case.params) for case in cases],
        declared={name: text for case in cases for name, text in case.workload.declared},
        ranks=first.ranks,
        devices=first.devices,
        platform=first.platform,
        xla_flags=list(first.setting.xla_flags),
        config=list(first.setting.config),
        budget_s=pace_of(first).alone_s,
        burst_s=pace_of(first).burst_s,
        loop_calls=[(loop_calls or {}).get(case.id, 0) for case in cases],
        takes_turns=takes_turns,
        timeout_s=first.workload.timeout_s,
        summarises_answers=not built_in,  # the suite checks its own against references
        profiling=profiling,
        tracks_files=track_files,
        controller_host=os.uname().nodename,
        controller_pid=os.getpid(),
        cpus=None if first.launcher.kind == "srun" else sorted(os.sched_getaffinity(0)),
        module=first.workload.module,
        cells=cells_of(path_of(first)) if is_notebook(first.workload.path) else None,
        cells_that_may_raise=cells_that_may_raise(path_of(first)) if is_notebook(first.workload.path) else [],
        varied=[name for name, _ in first.variants],
        files_to_list=[str(path_of(case)) for case in cases] if lists else [],
        asv_runner=os.path.dirname(asv_runner.__file__),
        project=_project(first),
        skipped_if_broken=[
            *([str(first.checkout.tree.parents[1])] if first.checkout else []),
            *map(str, first.environment.layers if first.pins else ()),
        ],
        compiles_for=first.workload.compiler or "",
        bounds_memory=bool(first.workload.compiled_for) and first.workload.family not in BUILT_IN_FAMILIES,
        rehearsals=[
            dict(
                case.workload.rehearsal if case.devices in _REHEARSED_COUNTS and not case.workload.compiled_for else ()
            )
            for case in cases
        ],
        waits_on_accelerators=first.platform != "cpu" and first.devices * first.ranks > 1,
        visible_gpus={name: value for name, value in variables(first).items() if name in VISIBLE_GPUS},
        edits={path: text.decode("latin-1") for path, text in first.setting.edits},
        keeps_variables=first.workload.keeps_variables,
        slurm_cpus=slurm_cpus(os.environ["SLURM_JOB_ID"]) if first.launcher.kind == "srun" else {},
    )


def path_of(case: Case) -> Path:
    """The workload's file, as a launch finds it."""
    return case.checkout.place_of(case.workload.path) if case.checkout else case.workload.path


def folder_of(case: Case) -> Path | None:
    """Where a launch runs, unless that is the current folder."""
    if not case.checkout:
        return None
    folder = case.checkout.place_of(Path.cwd())
    folder.mkdir(parents=True, exist_ok=True)  # an old commit may lack it
    return folder


def _in_its_commit(case: Case, text: str) -> str:
    """An argument or a variable's value, with each path into the working tree led to the commit's own files."""
    if not (checkout := case.checkout):
        return text

    def moved(found: re.Match[str]) -> str:
        place = checkout.place_of(Path(found[0]))
        return str(place) if place.exists() and place.resolve().is_relative_to(checkout.tree.resolve()) else found[0]

    return re.sub(rf"(?<![^:=]){re.escape(str(checkout.root))}(/[^:]*)?(?![^:])", moved, text)


def _project(case: Case) -> Project | None:
    if not (checkout := case.checkout):
        return None
    held = [str(checkout.tree / name) for name in checkout.held]
    places = [checkout.root / name for name in checkout.other_data]  # a submodule is a folder
    other_data = [str(file) for place in places for file in (place, *own_files(place)) if file.is_file()]
    return Project(str(checkout.root), str(checkout.tree.parents[1]), held, list(checkout.lacks), other_data)


def command(case: Case, folder: Path) -> list[str]:
    start = Path(worker.__file__).with_name("start.py")
    return command_for(case, [str(case.environment.python), str(start), str(folder)])


def forwarded(case: Case) -> tuple[dict[str, str], dict[str, str]]:
    """The variables that every rank must have, and those of the shell's that it gets if it has none of that name."""
    env = variables(case)
    own = {"JAX_PLATFORMS", *dict(case.launcher.env), *dict(case.setting.env)}
    required = {name: value for name, value in env.items() if name in own or value != os.environ.get(name)}
    inherited = {name: value for name, value in env.items() if is_tuning_variable(name) or name in _SEARCH_PATHS}
    # A version manager's shim, or a wrapper that loads modules, may rightly add to PATH. Slurm's are for srun.
    required = {name: value for name, value in required.items() if name in own or not re.match("PATH$|SLURM_", name)}
    return required, inherited | {"PATH": env["PATH"]}


def variables(case: Case) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if name not in _TOTALS_OF_A_JOB}
    env |= asv_settings(case.workload).variables
    if (total := re.fullmatch(r"(.*:)?(\d+)", os.environ.get("SLURM_GPUS", ""))) and "SLURM_GPUS_PER_TASK" not in env:
        env.setdefault("SLURM_GPUS_PER_NODE", f"{total[1] or ''}{max(int(total[2]) // allocated_nodes(), 1)}")
    # --devices decides the count, whatever the shell had set.
    env.pop("JAX_NUM_CPU_DEVICES", None)
    if DEVICE_FLAG in (flags := flags_in(env.get("XLA_FLAGS", ""))):
        env["XLA_FLAGS"] = " ".join(flag for flag in flags.split() if not flag.startswith(DEVICE_FLAG))
    env["PATH"] = os.pathsep.join([str(case.environment.python.parent), env.get("PATH", "")])
    env["JAX_PLATFORMS"] = _jax_platforms(case)
    if case.workload.compiled_for:
        env["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"  # before jax 0.9.2 the plugin wants a driver, even on the CPU
    if case.workload.family:
        state = (
            case.workload.version,
            case.environment.fingerprint,
            case.setting,
            case.variants,
            case.environment.layers,
            case.platform,
            hardware(),
        )
        env["JAXSCALE_SHARED_WORK"] = str(
            case.environment.bytecode / "shared" / digest(state, tuning_variables(os.environ))
        )
    own = {name: case.filled_in(value) for name, value in case.setting.env}
    env |= bytecode_variables(case.environment.bytecode) | dict(case.launcher.env) | own
    layers = list(case.environment.layers)
    if checkout := case.checkout:
        env = {name: _in_its_commit(case, value) for name, value in env.items()}
        layers = [*checkout.imports_from, *filter(None, [checkout.site]), *layers]
        env["PATH"] = os.pathsep.join([str(checkout.site / "bin"), env["PATH"]]) if checkout.site else env["PATH"]
    if layers:
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [*map(str, layers), env.get("PYTHONPATH")]))
    return env


def _jax_platforms(case: Case) -> str:
    """An accelerator needs the CPU backend beside it for callbacks."""
    if case.platform == "gpu":
        return "rocm,cpu" if any("rocm" in name for name, _ in case.environment.packages) else "cuda,cpu"
    return "tpu,cpu" if case.platform == "tpu" else "cpu"
