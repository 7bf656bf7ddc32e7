"""Settings that might cure a finding. One becomes a cure only after fresh launches prove it."""

import ast
import re
import shlex
from pathlib import Path

from msgspec import Struct

from jaxscale.common.errors import UsageError
from jaxscale.common.privacy import is_tuning_variable, public_assignment
from jaxscale.common.secrets import hide_secrets, is_secret_name, note_words
from jaxscale.investigate.explain.defaults import changed_defaults, defaults_of
from jaxscale.investigate.explain.evidence import Evidence
from jaxscale.judge.cures import is_costly
from jaxscale.measure.planning import setting_from
from jaxscale.model.cases import Setting, Value

_MOST_CHANGED_DEFAULTS = 16
# Switches between an old and a new implementation, each with the value that selects the old one.
_KNOWN_SWITCHES: dict[str, Value] = {
    "--xla_cpu_use_thunk_runtime": "false",
    "--xla_cpu_use_fusion_emitters": "false",
    "--xla_cpu_experimental_ynn_fusion_type": "",
    "--xla_cpu_use_xnnpack": "false",
    "jax_cpu_enable_async_dispatch": False,
    "jax_pmap_shmap_merge": False,
}
_ALSO_A_VARIABLE = {"jax_pmap_shmap_merge"}  # most options are, but not in every release
_BINDING = {
    "mpich": {"core": "-bind-to core", "none": "-bind-to none"},
    "openmpi": {"core": "--bind-to core:overload-allowed", "none": "--bind-to none"},
    "srun": {"core": "--cpu-bind=cores", "none": "--cpu-bind=none"},
}


class Remedy(Struct, frozen=True):
    """A setting to try."""

    text: str  # as the user would paste it
    setting: Setting
    option: str = ""  # the flag or option that it sets
    needs_first_run: bool = False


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
    return [*limits, option("--xla_cpu_multi_thread_eigen", "false"), variables("PJRT_NPROC=1")]


def yielding(evidence: Evidence) -> list[Remedy]:
    if evidence.side.case.launcher.kind == "openmpi":
        return [variables("OMPI_MCA_mpi_yield_when_idle=1")]
    return [variables("MPIR_CVAR_ENABLE_HEAVY_YIELD=1"), variables("MPIR_CVAR_POLLS_BEFORE_YIELD=1")]


def compilation_cache(evidence: Evidence, scratch: Path) -> list[Remedy]:
    if evidence.healthy and evidence.finding and evidence.finding.metric == "first_call":
        return []  # it skips compiling on both sides, and leaves the gap as it is in any run that does compile
    every_program = ("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    setting = Setting(env=(("JAX_COMPILATION_CACHE_DIR", str(scratch / "compiled")), every_program))
    return [Remedy(f"JAX_COMPILATION_CACHE_DIR=~/.cache/jax {'='.join(every_program)}", setting, needs_first_run=True)]


def switches(evidence: Evidence) -> list[Remedy]:
    """The known switches that this release accepts, and whatever changed its default since the baseline's."""
    accepted = defaults_of(evidence.side.case.environment)
    values = {name: value for name, value in _KNOWN_SWITCHES.items() if name in accepted}
    changed = list(reverted_defaults(evidence).items())
    changed.sort(key=lambda item: "cpu" not in item[0])
    return [option(name, value) for name, value in (dict(changed[:_MOST_CHANGED_DEFAULTS]) | values).items()]


def reverted_defaults(evidence: Evidence) -> dict[str, Value]:
    if not evidence.baseline or evidence.baseline.case.environment == evidence.side.case.environment:
        return {}
    return changed_defaults(
        defaults_of(evidence.baseline.case.environment), defaults_of(evidence.side.case.environment)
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
