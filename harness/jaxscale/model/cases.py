"""What to measure. These records hold local paths, so only a case's `id` is ever stored."""

import shlex
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec import Struct

from jaxscale.common.privacy import public_assignment, scrub

Value = str | int | float | bool | None
Params = tuple[tuple[str, Value], ...]
Axis = Literal["jax", "python", "devices", "ranks", "nodes"]
COUNT_AXES: tuple[Axis, ...] = ("devices", "ranks", "nodes")


def params_label(params: Params) -> str:
    return f"({','.join(f'{name}={value}' for name, value in params)})" if params else ""


class Workload(Struct, frozen=True):
    """A function `entry` in a file that returns the call to time, or with no entry a whole program."""

    name: str
    path: Path
    version: str
    entry: str | None = None
    argv: tuple[str, ...] = ()
    split: tuple[str, ...] = ()  # the axes along which a fixed total is divided
    family: str | None = None
    timeout_s: float = 1800.0

    @property
    def public_args(self) -> tuple[str, ...]:
        return tuple(scrub(arg) for arg in self.argv)


class Environment(Struct, frozen=True):
    """An interpreter with JAX: a release's that jaxscale built, or the user's own."""

    label: str
    python: Path
    jax: str
    fingerprint: str
    bytecode: Path
    packages: tuple[tuple[str, str], ...]
    is_release: bool = False
    released: str | None = None
    extras: tuple[str, ...] = ()

    @property
    def public_name(self) -> str:
        if not self.is_release:
            return f"python {self.fingerprint[:6]}"
        return " ".join((self.jax, *(f"+{scrub(extra)}" for extra in self.extras)))


class Setting(Struct, frozen=True):
    """Everything that a launch changes about how the program would run by itself."""

    env: tuple[tuple[str, str], ...] = ()
    xla_flags: tuple[str, ...] = ()
    config: Params = ()
    launcher_args: tuple[str, ...] = ()

    def __add__(self, other: "Setting") -> "Setting":
        return Setting(
            self.env + other.env,
            self.xla_flags + other.xla_flags,
            self.config + other.config,
            self.launcher_args + other.launcher_args,
        )

    @property
    def public_parts(self) -> tuple[str, ...]:
        return (
            *(public_assignment(name, value) for name, value in self.env),
            *(scrub(flag) for flag in self.xla_flags),
            *(scrub(f"{name}={value}") for name, value in self.config),
            *([scrub(shlex.join(self.launcher_args))] if self.launcher_args else []),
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

    @property
    def label(self) -> str:
        """The workload with its parameters or arguments. For the suite, it is also a target."""
        return shlex.join((self.workload, *self.args)) if self.args else self.workload + params_label(self.params)


class Case(Struct, frozen=True, dict=True):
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

    @cached_property
    def id(self) -> CaseId:
        workload, choice = self.workload, self.launcher.choice
        return CaseId(
            workload=workload.name,
            version=workload.version,
            environment=self.environment.public_name,
            params=self.params,
            devices=self.devices,
            ranks=self.ranks,
            nodes=self.nodes,
            split=workload.split,
            family=workload.family,
            args=workload.public_args,
            setting=self.setting.public_parts + ((scrub(choice),) if choice else ()),
            platform=self.platform,
            copy=self.copy,
            is_program=workload.entry is None,
        )


class Comparison(Struct, frozen=True):
    """Two cases that differ along one axis. `start` and `end` are their values on it, as the user gave them."""

    axis: Axis
    baseline: CaseId
    other: CaseId
    start: str
    end: str

    @property
    def along_count(self) -> bool:
        return self.axis in COUNT_AXES


class Plan(Struct, frozen=True):
    cases: tuple[Case, ...]
    comparisons: tuple[Comparison, ...]
