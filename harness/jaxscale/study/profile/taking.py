"""Launch a case once under the profiler. That launch is never stored, and feeds no verdict."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from statistics import median

import msgspec
from msgspec.structs import replace
from packaging.version import Version

from jaxscale.common.progress import detail
from jaxscale.judge.cures import timeout_for_screening
from jaxscale.judge.pairs import ran, typical
from jaxscale.measure.compiled.hlo import Module
from jaxscale.measure.launch.supervise import Orders, launch
from jaxscale.measure.meter import Meter
from jaxscale.model.cases import Case, Metric, Setting
from jaxscale.model.launches import Cut, Launch
from jaxscale.study.profile import costs
from jaxscale.study.profile.costs import Cost, scaled, total
from jaxscale.study.profile.plans import planned_costs
from jaxscale.study.profile.ranks import RankProfile
from jaxscale.worker.drivers.pending import is_marker
from jaxscale.worker.probes.frames import Spot
from jaxscale.worker.probes.recording import Recording
from jaxscale.worker.protocol import Lowered, Profiling, Sample

_STEADY_S = 0.6
_LONG_CALL_S = 0.6  # from here on, the first call shows enough of the later ones
_ENOUGH_TO_SEE_S = 12.0
_LONGEST_S = 300.0
_TO_WRITE_S = 5.0
_FIRST_WITH_THUNKS = Version("0.4.32")


class Profile:
    """One case's ranks and compiled programs. Its costs are scaled to the timed launches, which had no overhead."""

    def __init__(self, case: Case, launches: Sequence[Launch], folder: Path, meter: Meter) -> None:
        self.case, self._launches = case, launches
        detail(f"profiling {case.id.label}")
        self.modules: list[Module] = []
        self.samples: list[list[Sample]] = []
        self.ranks: list[RankProfile] = []
        self.output = ""
        self.lowered: Lowered | None = None
        if case.workload.is_compile_only:
            known = [one.lowered for one in launches if one.lowered]
            known = known or list(launch([case], lambda _: None, Orders(tick=meter.tick)).ranks[0].lowered.values())
            self.lowered = next(iter(known), None)
            self.modules = [Module("program", one.written, one.hlo) for one in known[:1]]
            return
        folder.mkdir()
        orders = _orders(case, launches, folder)
        cut = Cut(orders.limit_s + _TO_WRITE_S, orders.limit_s + _TO_WRITE_S)
        profiled = replace(case, setting=case.setting + _setting(case, folder))
        transcript = launch([profiled], lambda _: None, Orders(cut=lambda *_: cut, tick=meter.tick, profiling=orders))
        self.modules, self._is_steady = _modules(folder), bool(orders.steady_s)
        self.samples = [end.samples for end in transcript.exits]
        self.output = "".join(end.output for end in transcript.exits[:1])
        files = [(folder / f"{rank.number}.profile", rank.exit) for rank in transcript.ranks]
        self.ranks = [
            RankProfile(
                msgspec.json.decode(file.read_bytes(), type=Recording), end.samples if end else [], self.modules
            )
            for file, end in files
            if file.exists()
        ]

    @cached_property
    def busiest(self) -> RankProfile | None:
        """The rank that the others wait for. There is none if the launch failed."""
        return max(self.ranks, key=lambda rank: total(rank.running) - rank.waiting_s, default=None)

    def costs_of(self, metric: Metric | None) -> list[Cost]:
        """Without a metric: one call, or a whole program with its imports."""
        if self.case.workload.is_compile_only:
            metric, home = metric or "device_memory", Spot(str(self.case.workload.path), 1)
            figure = typical(self._launches, metric)
            return [cost for module in self.modules for cost in planned_costs(module, metric, figure, home)]
        rank, is_program = self.busiest, self.case.id.is_program
        if rank is None or metric == "value":
            return []
        if metric == "memory":
            return rank.holding(self.case.devices if self.case.platform == "cpu" else 1)
        imports = [cost for cost in rank.running if cost.part == costs.IMPORTS and is_program]
        running = [cost for cost in rank.running if cost.part != costs.IMPORTS or not is_program]
        run_s, first_s, compile_s = (self._typical(name) for name in ("run_s", "first_call_s", "compile_s"))
        recompiles = not is_program and self._typical("recompiles") > 0
        is_called_once = not run_s
        if metric == "run" or (metric is None and not is_program and not is_called_once):
            return rank.scaled_to(running + (rank.compiling() if recompiles else []), run_s or first_s)
        compiling = scaled(rank.compiling("first call") if self._is_steady else rank.compiling(), compile_s)
        if not compile_s:  # it was stopped while compiling, which no step has yet reported
            compiling = []
        found = compiling + rank.scaled_to(running, first_s - compile_s)
        return found if metric else found + scaled(imports, self._typical("import_s"))

    def _typical(self, name: str) -> float:
        values = [value for one in self._launches if (value := getattr(one, name)) is not None]
        return float(median(values)) if values else 0.0


def repeats_the_call(case: Case, launches: Sequence[Launch]) -> bool:
    """Whether its profile is of many calls, and not of the first alone."""
    return not case.id.is_program and (typical(launches, "run") or _LONG_CALL_S) < _LONG_CALL_S


def _orders(case: Case, launches: Sequence[Launch], folder: Path) -> Profiling:
    """A case that was stopped only has to be seen at work, but not while it may still be compiling."""
    run_s, compile_s = typical(launches, "run") or _LONG_CALL_S, max(one.compile_s for one in launches)
    limit_s = min(_ENOUGH_TO_SEE_S + 2 * max([compile_s, *(one.wall_s for one in ran(launches))]), _LONGEST_S)
    if any(one.failed and one.outcome == "timeout" for one in launches):
        limit_s = min(limit_s, timeout_for_screening(case.workload.timeout_s, []))
    steady_s = _STEADY_S if repeats_the_call(case, launches) else 0.0
    windows = 1 if run_s < 0.05 else 2 if steady_s else 3
    return Profiling(str(folder), limit_s, steady_s, windows, run_s / (windows + 1))


def _setting(case: Case, folder: Path) -> Setting:
    flags = [f"--xla_dump_to={folder}/hlo", "--xla_dump_hlo_as_text"]
    is_old = case.environment.jax[:1].isdigit() and Version(case.environment.jax) < _FIRST_WITH_THUNKS
    if is_old and case.platform == "cpu":
        flags.append("--xla_cpu_enable_xprof_traceme=true")
    if not is_old and case.platform == "gpu":
        flags.append("--xla_gpu_enable_command_buffer=")  # the kernels of a CUDA graph do not name their operations
    # Code that a cache supplies is never dumped.
    return Setting(env=(("JAX_ENABLE_COMPILATION_CACHE", "false"),), xla_flags=tuple(flags))


def _modules(folder: Path) -> list[Module]:
    modules = []
    for path in sorted(folder.glob("hlo/*after_optimizations.txt")):
        name = re.sub(r"\.(cpu|gpu|sm_[\d.]+[a-z]?_gpu|\w*?)_?after_optimizations\.txt$", "", path.name)
        written = (
            file.read_text(errors="replace") for file in folder.glob(f"hlo/{name[:11]}.*before_optimizations.txt")
        )
        modules.append(Module(name, "".join(written), path.read_text(errors="replace")))
    return [module for module in modules if not is_marker(module.name)]
