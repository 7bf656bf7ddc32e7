"""What to measure. These records hold local paths, so only a case's `id` is ever stored."""

import re
import shlex
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from jaxscale.common.privacy import digest, public_arguments, public_assignment, public_label, public_setting
from jaxscale.model.environments import Checkout, Commit, Environment, Recipe, Revision
from jaxscale.worker.protocol import Driver

Value = str | int | float | bool | None
Params = tuple[tuple[str, Value], ...]
Metric = Literal["run", "first_call", "memory", "value", "flops", "device_memory", "traffic"]
METRICS: tuple[Metric, ...] = ("run", "first_call", "memory")  # what most workloads have
COMPILED_METRICS: tuple[Metric, ...] = ("flops", "device_memory", "traffic")  # of one that is compiled and never run


def params_label(params: Params) -> str:
    return f"({','.join(f'{name}={value}' for name, value in params)})" if params else ""


def public_params(params: Params) -> Params:
    return tuple((name, public_label(name, value) if isinstance(value, str) else value) for name, value in params)


class Workload(Struct, frozen=True):
    """The code to measure, and how a worker is to drive it."""

    name: str
    path: Path
    version: str
    driver: Driver = "program"
    entry: str | None = None  # the function that returns the call to time, or a benchmark's name in its file
    declared: tuple[tuple[str, str], ...] = ()  # what was read from the file's text, for the worker to check
    argv: tuple[str, ...] = ()
    split: tuple[str, ...] = ()  # the axes along which a fixed total is divided
    family: str | None = None
    timeout_s: float = 1800.0
    hang_after_s: float = 4.0
    collective_limit_s: float | None = None  # for one call on accelerators, if the user has said
    prepare: str | None = None  # a shell command to run before each launch
    why_idle: str | None = None  # what to tell the user, if the file's text shows that it only defines things
    module: str | None = None  # a program's name under `python -m`
    metrics: tuple[Metric, ...] = METRICS
    rehearsal: Params = ()  # the keywords of a small version, which is run for its answer before this is compiled
    keeps_variables: bool = False  # a program's last ones are summed up, to tell whether an edit keeps its answer
    compiled_for: str | None = None  # a GPU, in place of the CPU's compiler
    memory_limit: int | None = None  # for a plan's bytes on each device, if the user has given one

    @property
    def compiler(self) -> str | None:
        return self.compiled_for or "cpu" if self.is_compile_only else None

    @property
    def is_compile_only(self) -> bool:
        return self.metrics == COMPILED_METRICS

    @property
    def is_discovered(self) -> bool:
        """Whether it was written for another runner, which lists its cases."""
        return self.driver in ("pytest", "asv")

    @property
    def public_args(self) -> tuple[str, ...]:
        return public_arguments(self.argv)


class Setting(Struct, frozen=True):
    """Everything that a launch changes about how the program would run by itself."""

    env: tuple[tuple[str, str], ...] = ()
    xla_flags: tuple[str, ...] = ()
    config: Params = ()
    launcher_args: tuple[str, ...] = ()
    edits: tuple[tuple[str, bytes], ...] = ()  # files, each with the text that stands in for it

    def __add__(self, other: "Setting") -> "Setting":
        return Setting(
            self.env + other.env,
            self.xla_flags + other.xla_flags,
            self.config + other.config,
            self.launcher_args + other.launcher_args,
            self.edits + other.edits,
        )

    @property
    def public_parts(self) -> tuple[str, ...]:
        return (
            *(public_assignment(name, value) for name, value in self.env),
            *(public_setting(flag) for flag in self.xla_flags),
            *(public_setting(f"{name}={value}") for name, value in self.config),
            *([public_setting(shlex.join(self.launcher_args))] if self.launcher_args else []),
            *([f"edit {int(digest(self.edits), 16) % 10**9}"] if self.edits else []),
        )


class Launcher(Struct, frozen=True):
    """How ranks are started. A `custom` command is a template with {ranks} and {nodes}."""

    kind: Literal["local", "mpich", "openmpi", "srun", "custom"] = "local"
    command: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    choice: str = ""  # empty unless the user chose it, since a choice can change the result


class CaseId(Struct, frozen=True, omit_defaults=True):
    """A case as it is stored: enough to tell it from every other, and nothing private."""

    workload: str
    version: str
    environment: str
    params: Params = ()
    devices: int = 1
    ranks: int = 1
    nodes: int = 1
    split: tuple[str, ...] = ()
    family: str | None = None
    args: tuple[str, ...] = ()
    setting: tuple[str, ...] = ()
    platform: str = "cpu"
    copy: int = 0
    is_program: bool = False
    recipe: Recipe | None = None  # what `environment` names, unless that is the user's own
    is_experiment: bool = False
    variants: tuple[tuple[str, str], ...] = ()  # each name of `--vary` and `--size` with its value
    sizes: tuple[str, ...] = ()  # the names among those that `--size` gave
    pins: tuple[tuple[str, str], ...] = ()  # each name of `--package` with its version
    commit: Commit | None = None
    metrics: tuple[Metric, ...] = METRICS
    compiled_for: str | None = None  # a GPU, in place of the CPU's compiler

    @property
    def is_compile_only(self) -> bool:
        return self.metrics == COMPILED_METRICS

    @property
    def label(self) -> str:
        """The workload with its parameters or arguments. For the suite, it is also a target."""
        filled_in = (f"{name}={value}" for name, value in self.variants if name not in dict(self.params))
        compiler = [f"for {self.compiled_for}"] if self.compiled_for else []
        return " ".join(
            (self.workload + params_label(self.params), *map(shlex.quote, self.args), *filled_in, *compiler)
        )

    @property
    def sources(self) -> dict[str, str]:
        """Its packages' versions and its commit in words, by the package's name or else by "commit"."""
        named = {name: f"{name} {version}" for name, version in self.pins}
        if self.commit:
            named["commit"] = "the working tree" if self.commit.id.startswith(".") else f"commit {self.commit.id[:8]}"
        return named

    @property
    def environment_title(self) -> str:
        return f"jax {self.environment}" if self.recipe else self.environment

    @property
    def is_history(self) -> bool:
        """Whether it belongs on the results page: controls and experiments do not."""
        return not self.copy and not self.is_experiment

    def in_environment_of(self, other: "CaseId | None") -> "CaseId":
        """The same case in another's environment, or with None in no environment at all."""
        return replace(self, environment=other.environment if other else "", recipe=other.recipe if other else None)


class Case(Struct, frozen=True, dict=True):
    """One workload with its parameters, at one value of every axis."""

    workload: Workload
    environment: Environment
    params: Params = ()
    devices: int = 1
    ranks: int = 1
    nodes: int = 1
    setting: Setting = Setting()
    launcher: Launcher = Launcher()
    platform: str = "cpu"
    copy: int = 0  # tells a control from the case that it repeats
    is_experiment: bool = False  # a cure or a package swap that is being tried
    variants: tuple[tuple[str, str], ...] = ()
    sizes: tuple[str, ...] = ()
    pins: tuple[tuple[str, str], ...] = ()
    revision: Revision | None = None
    checkout: Checkout | None = None  # of that revision

    def filled_in(self, text: str) -> str:
        """An argument or a variable's value, with the value of each variant in place of its {NAME}."""
        values = {f"{{{name}}}": re.sub(r"""^(["'])(.*)\1$""", r"\2", value) for name, value in self.variants}
        return re.sub(r"{\w+}", lambda found: values.get(found[0], found[0]), text)

    def slot_order(self, round_number: int) -> str:
        """Its place among the cases of one process: shuffled in each round, yet the same on every side."""
        fixed = [(name, value) for name, value in self.params if name not in dict(self.variants)]
        return digest(round_number, self.workload.entry, fixed)

    @cached_property
    def id(self) -> CaseId:
        workload, choice = self.workload, self.launcher.choice
        return CaseId(
            workload=workload.name,
            version=workload.version,
            environment=self.environment.public_name,
            params=public_params(self.params),
            devices=self.devices,
            ranks=self.ranks,
            nodes=self.nodes,
            split=workload.split,
            family=workload.family,
            args=workload.public_args,
            setting=self.setting.public_parts + ((public_setting(choice),) if choice else ()),
            platform=self.platform,
            copy=self.copy,
            is_program=workload.driver == "program",
            recipe=self.environment.recipe,
            is_experiment=self.is_experiment,
            variants=tuple((name, public_label(name, value)) for name, value in self.variants),
            sizes=self.sizes,
            metrics=workload.metrics,
            compiled_for=workload.compiled_for,
            pins=self.pins,
            commit=self.checkout.commit if self.checkout else None,
        )
