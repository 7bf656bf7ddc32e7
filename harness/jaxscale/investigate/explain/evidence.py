"""Everything known about one case and its baseline, for the causes to read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import median

from msgspec import Struct
from msgspec.structs import replace

from jaxscale.common.privacy import scrub
from jaxscale.common.progress import detail
from jaxscale.environments.scratch import scratch_folder
from jaxscale.judge.cures import timeout_for_screening
from jaxscale.measure.launch.supervise import Orders, launch
from jaxscale.measure.meter import Meter
from jaxscale.model.cases import Case, Setting
from jaxscale.model.comparisons import Comparison
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Context, Cut, Launch

_ENOUGH_TO_SEE_S = 12.0


class Module(Struct, frozen=True):
    """One compiled program's HLO, before and after optimisation."""

    name: str
    written: str
    optimised: str


class Inspection(Struct, frozen=True):
    """What is too costly to record in a timed launch: the compiled code, and which library each rank is in."""

    modules: tuple[Module, ...]
    samples: tuple[Counter[str], ...]


@dataclass
class Side:
    """One case with its launches."""

    case: Case
    launches: Sequence[Launch]
    meter: Meter = field(default_factory=Meter)

    @property
    def context(self) -> Context:
        return next((one.context for one in self.launches if one.context.packages), self.launches[0].context)

    def typical(self, name: str) -> float:
        values = [getattr(one, name) for one in self.launches if getattr(one, name) is not None]
        return float(median(values)) if values else 0.0

    @cached_property
    def inspection(self) -> Inspection:
        detail(f"inspecting {self.case.id.label}: its compiled code, and where its threads are")
        # It only has to be seen at work, so a slow case is stopped early, but not while it may still be compiling.
        limit = _ENOUGH_TO_SEE_S + 2 * self.typical("compile_s")
        if any(launch.failed and launch.outcome == "timeout" for launch in self.launches):
            limit = min(limit, timeout_for_screening(self.case.workload.timeout_s, []))
        with scratch_folder(shared=True) as folder:
            dump = Setting(xla_flags=(f"--xla_dump_to={folder}", "--xla_dump_hlo_as_text"))
            case = replace(self.case, setting=self.case.setting + dump)
            samples = launch(
                [case], lambda _: None, Orders(cut=lambda *_: Cut(limit, limit), tick=self.meter.tick, sample=True)
            )
            return Inspection(tuple(_modules(folder)), tuple(samples))


def _modules(folder: Path) -> list[Module]:
    modules = []
    for path in sorted(folder.glob("*after_optimizations.txt")):
        name = path.name.rpartition(".")[0].rpartition(".")[0]
        number = ".".join(name.split(".")[:2])
        written = "".join(
            file.read_text(errors="replace") for file in folder.glob(f"{number}.*before_optimizations.txt")
        )
        modules.append(Module(name, written, scrub(path.read_text(errors="replace"))))
    return modules


@dataclass
class Evidence:
    """A case to explain. With no `finding`, the question is only where its time goes."""

    side: Side
    baseline: Side | None = None
    comparison: Comparison | None = None
    finding: Finding | None = None

    @property
    def healthy(self) -> Side | None:
        """The side that a cause must not show on, if it is to explain the finding."""
        return self.baseline if self.finding else None

    @property
    def timed_out(self) -> bool:
        return self.finding is not None and self.finding.outcome == "timeout"

    @property
    def failed(self) -> bool:
        return bool(self.finding and self.finding.kind == "failure")
