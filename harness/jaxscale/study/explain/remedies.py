"""Settings that might cure a finding. One becomes a cure only after fresh launches prove it."""

import ast
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from jaxscale.common.errors import UsageError
from jaxscale.common.privacy import is_tuning_variable, public_assignment
from jaxscale.common.secrets import hide_secrets, is_secret_name, note_words
from jaxscale.judge import cures, thresholds
from jaxscale.judge.cures import is_costly
from jaxscale.judge.pairs import ran
from jaxscale.judge.thresholds import RECOMPILES_PER_CALL
from jaxscale.measure.planning import setting_from
from jaxscale.model.cases import Case, Metric, Setting, Value
from jaxscale.model.launches import Launch
from jaxscale.study.edits.edit import Edit
from jaxscale.study.explain.defaults import changed_defaults, defaults_of, is_for, is_for_another_than
from jaxscale.study.explain.evidence import Evidence, Side
from jaxscale.targets.source import local_files

_MOST_CHANGED_DEFAULTS = {"cpu": 16, "gpu": 64, "tpu": 16}  # most of XLA's flags are for GPUs
# Switches between an old and a new implementation, each with the value that selects the old one.
_KNOWN_SWITCHES: dict[str, Value] = {
    "--xla_cpu_use_thunk_runtime": "false",
    "--xla_cpu_use_fusion_emitters": "false",
    "--xla_cpu_experimental_ynn_fusion_type": "",
    "--xla_cpu_use_xnnpack": "false",
    "jax_cpu_enable_async_dispatch": False,
    "jax_pmap_shmap_merge": False,
}
_SWITCHES_OF_ANSWERS: dict[str, Value] = {
    "jax_threefry_partitionable": False,
    "jax_use_shardy_partitioner": False,
    "--xla_cpu_enable_fast_math": "false",
    "--xla_allow_excess_precision": "false",
}
_SWITCHES_OF_PLANS = ("jax_threefry_partitionable", "jax_use_shardy_partitioner")  # either way may shard better
_ALSO_A_VARIABLE = {"jax_pmap_shmap_merge"}  # most options are, but not in every release
_ABOUT_SEVERAL_DEVICES = re.compile(r"collective|gloo|distributed|spmd|nccl")
_BINDING = {
    "mpich": {"core": "-bind-to core", "none": "-bind-to none"},
    "openmpi": {"core": "--bind-to core:overload-allowed", "none": "--bind-to none"},
    "srun": {"core": "--cpu-bind=cores", "none": "--cpu-bind=none"},
}


class Remedy(Struct, frozen=True):
    """A setting or an edit to try."""

    text: str  # as the user would paste it
    setting: Setting
    option: str = ""  # the flag or option that it sets
    needs_first_run: bool = False
    is_a_switch: bool = False  # of JAX's own, and so fit to be tried together with others
    is_long_shot: bool = False
    edit: Edit | None = None
    cause: str = ""  # that an edit is for; only the best edit for each is confirmed
    metric: Metric | None = None
    share: float | None = None  # the most that it could win


def editing(edit: Edit, cause: str = "", metric: Metric | None = None, share: float | None = None) -> Remedy:
    return Remedy(edit.title, Setting(edits=edit.files), edit=edit, cause=cause, metric=metric, share=share)


def variables(*assignments: str) -> Remedy:
    setting = setting_from(assignments, "--cure")
    shown = (
        f"{name}={shlex.quote(value)}"
        if is_tuning_variable(name) or (value.isdigit() and not is_secret_name(name))
        else public_assignment(name, value)
        for name, value in setting.env
    )
    return Remedy(hide_secrets(" ".join(shown)), setting)


def option(name: str, value: Value) -> Remedy:
    if name.startswith("--"):
        return Remedy(f"XLA_FLAGS={name}={value}", Setting(xla_flags=(f"{name}={value}",)), name)
    if name in _ALSO_A_VARIABLE and isinstance(value, bool):
        return Remedy(f"{name.upper()}={value:d}", Setting(env=((name.upper(), f"{value:d}"),)), name)
    return Remedy(f'jax.config.update("{name}", {value!r})', Setting(config=((name, value),)), name)


def binding(evidence: Evidence, to: str) -> list[Remedy]:
    launcher = evidence.side.case.launcher
    if launcher.kind not in _BINDING:
        return []
    args = _BINDING[launcher.kind][to]
    return [
        Remedy(f"{'srun' if launcher.kind == 'srun' else 'mpiexec'} {args}", Setting(launcher_args=tuple(args.split())))
    ]


def thread_limits(evidence: Evidence) -> list[Remedy]:
    limits = [variables("OPENBLAS_NUM_THREADS=1"), variables("OMP_NUM_THREADS=1"), *binding(evidence, "core")]
    if is_costly(evidence.side.launches):
        return limits
    # These are widely advised, and rarely help.
    advised = (option("--xla_cpu_multi_thread_eigen", "false"), variables("PJRT_NPROC=1"))
    return [*limits, *(replace(one, is_long_shot=True) for one in advised)]


def yielding(evidence: Evidence) -> list[Remedy]:
    if evidence.side.case.launcher.kind == "openmpi":
        return [variables("OMPI_MCA_mpi_yield_when_idle=1")]
    return [variables("MPIR_CVAR_ENABLE_HEAVY_YIELD=1"), variables("MPIR_CVAR_POLLS_BEFORE_YIELD=1")]


def copy_analysis(evidence: Evidence) -> list[Remedy]:
    name = "--xla_cpu_copy_insertion_use_region_analysis"
    return [option(name, "true")] if defaults_of(evidence.side.case.environment).get(name) == "false" else []


def compilation_cache(evidence: Evidence, scratch: Path) -> list[Remedy]:
    if evidence.healthy and evidence.finding and evidence.finding.metric == "first_call":
        return []  # it skips compiling on both sides, and leaves the gap as it is in any run that does compile
    if evidence.side.typical("wall_s") > thresholds.LONGEST_LAUNCH_FOR_THE_CACHE_S:
        return []
    every_program = ("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    setting = Setting(env=(("JAX_COMPILATION_CACHE_DIR", str(scratch / "compiled")), every_program))
    return [Remedy(f"JAX_COMPILATION_CACHE_DIR=~/.cache/jax {'='.join(every_program)}", setting, needs_first_run=True)]


def switches(evidence: Evidence) -> list[Remedy]:
    """The known switches that this release accepts, and whatever changed its default since the baseline's."""
    side = evidence.side
    if ran(side.launches) and side.context.devices_seen is None:
        return []  # the program never starts a backend
    changed = sorted(reverted_defaults(evidence).items(), key=lambda item: not is_for(side.case.platform, item[0]))
    accepted = defaults_of(side.case.environment)
    usual = _KNOWN_SWITCHES | (_SWITCHES_OF_ANSWERS if evidence.is_about_the_answer else {})
    if side.case.workload.is_compile_only:
        usual = {name: not accepted.get(name) for name in _SWITCHES_OF_PLANS}
    known = {name: value for name, value in usual.items() if name in accepted}
    values = (
        dict([item for item in changed if _can_touch(side, item[0])][: _MOST_CHANGED_DEFAULTS[side.case.platform]])
        | known
    )
    # A setting that already has that value would change nothing, but the default of a list prints as empty.
    differing = {name: value for name, value in values.items() if accepted.get(name) != value or value == ""}
    remedies = (option(name, value) for name, value in differing.items() if _can_touch(side, name))
    return [replace(one, is_a_switch=True, is_long_shot=not _is_likely(one.option, evidence)) for one in remedies]


def _can_touch(side: Side, name: str) -> bool:
    is_one_device = (side.context.devices_seen or side.case.devices) * side.case.ranks == 1
    needs_several = is_one_device and _ABOUT_SEVERAL_DEVICES.search(name)
    return not is_for_another_than(side.case.platform, name) and not needs_several


def _is_likely(name: str, evidence: Evidence) -> bool:
    """Whether a switch deserves a launch of its own."""
    if evidence.is_about_the_answer:
        return False
    if evidence.side.case.workload.is_compile_only:
        return name in _SWITCHES_OF_PLANS
    if "pmap" in name:
        return any(b"pmap" in file.read_bytes() for file in local_files(evidence.side.case.workload.path))
    return name in _KNOWN_SWITCHES and (evidence.failed or name.startswith("--"))


def under(remedy: Remedy, case: Case) -> Case:
    return replace(case, setting=case.setting + remedy.setting, is_experiment=True)


def bounded(case: Case, evidence: Evidence) -> Case:
    """A remedy can hang where no cut reaches it: as it sets up, or while it spins."""
    known = [one for side in (evidence.side, evidence.healthy) if side for one in ran(side.launches)]
    timeout_s = cures.timeout_for_a_remedy(case.workload.timeout_s, known)
    return replace(case, workload=replace(case.workload, timeout_s=timeout_s))


def metric_for(remedy: Remedy, evidence: Evidence) -> Metric:
    """The metric that the remedy is meant to improve."""
    side, finding = evidence.side, evidence.finding
    if finding and finding.metric:
        return finding.metric
    if side.case.workload.is_compile_only:
        return "device_memory"
    if remedy.metric in side.case.workload.metrics:
        return remedy.metric
    if "run" not in side.case.workload.metrics:
        return side.case.workload.metrics[0]
    if side.case.id.is_program:
        compiles_most = side.typical("compile_s") > side.typical("run_s")
        return "first_call" if compiles_most or remedy.needs_first_run or remedy.edit else "run"
    compiles_once = side.typical("recompiles") < RECOMPILES_PER_CALL
    return "first_call" if remedy.needs_first_run and compiles_once else "run"


def trouble_with(launch: Launch) -> str:
    if launch.outcome == "unsupported":
        return "this release does not accept it"
    return "no faster" if launch.cut_short else f"{launch.outcome} with it"


def reverted_defaults(evidence: Evidence) -> dict[str, Value]:
    if not evidence.baseline or evidence.baseline.case.environment == evidence.side.case.environment:
        return {}
    with ThreadPoolExecutor() as pool:
        return changed_defaults(
            *pool.map(defaults_of, (evidence.baseline.case.environment, evidence.side.case.environment))
        )


def parse_remedy(text: str) -> Remedy:
    """A cure of the user's own, in any of the forms that `explain` prints."""
    text = text.strip()
    if found := re.fullmatch(r"""jax\.config\.update\(\s*["'](\w+)["']\s*,\s*(.+)\)|(jax_\w+)=(.*)""", text):
        return option(found.group(1) or found.group(3), _value(found.group(2) or found.group(4)))
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise UsageError(f"--cure {text}: {error}") from None
    flags = " ".join(words).removeprefix("XLA_FLAGS=").split()
    if flags and all(flag.startswith("--xla_") for flag in flags):
        return Remedy(
            f"XLA_FLAGS={shlex.quote(' '.join(flags))}", Setting(xla_flags=tuple(flags)), flags[0].partition("=")[0]
        )
    if words and (words[0] in ("mpiexec", "mpirun", "srun") or words[0].startswith("-")):
        note_words(words)
        return Remedy(hide_secrets(text), Setting(launcher_args=tuple(words[not words[0].startswith("-") :])))
    return variables(*(words or [text]))


def _value(text: str) -> Value:
    try:
        value = ast.literal_eval(text.title() if text.lower() in ("true", "false") else text)
    except (ValueError, SyntaxError):
        return text
    return value if isinstance(value, str | int | float | None) else text
