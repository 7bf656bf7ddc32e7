"""Two cases that differ along one axis, and a plan of such comparisons."""

from typing import Literal, Protocol

from msgspec import Struct

from jaxscale.model.cases import METRICS, Case, CaseId, Metric
from jaxscale.model.launches import Answer, Context, Launch

AxisName = Literal["jax", "python", "devices", "ranks", "nodes", "variant", "commit", "package", "size"]
# The two sides should cost the same; the second may cost more, near its fair share; or cost may grow with a size.
Question = Literal["change", "scaling", "growth"]


class JudgedAxis(Protocol):
    """What the judge may ask of an axis."""

    name: AxisName
    parameter: str | None  # the name that the user gave, where there can be several such axes
    question: Question
    is_a_history: bool  # later values replace the first, so a failure that only the first has is a recovery
    skips_broken_values: bool  # a value that does not run is left out, as long as a later one does
    changes_the_code: bool  # the two sides differ on purpose, so their answers may too
    if_unused: str  # what to say of a launch that had no value on it

    def stored(self, case: CaseId) -> str:
        """The value that a case asks for."""

    def observed(self, launch: Launch) -> str | None:
        """The value that a launch really had, or None if it would have been the same at any."""

    def fair_ratio(self, comparison: "Comparison", baseline: Context, other: Context) -> float:
        """The other side's time over the baseline's, if nothing is wrong."""

    def ideal_ratio(self, comparison: "Comparison", busy_cores: float, other: Context) -> float | None:
        """The same at best, where a fixed total is split further and each rank of the baseline fills so many cores."""

    def fair_memory_ratio(self, comparison: "Comparison") -> float:
        """The same for the peak memory of a rank."""

    def shared_ratio(self, comparison: "Comparison", busy_cores: float, other: Context) -> float:
        """The fair ratio, if the baseline keeps so many cores busy and each copy of it must share them."""

    def keeps_answer(self, baseline: Answer, other: Answer) -> bool:
        """Whether the two sides should compute the same thing."""


class Rung(Struct, frozen=True):
    """A case at one size."""

    case: CaseId
    typed: str
    size: float
    is_asked: bool = True  # false for the small one that shows the fixed cost


class Comparison(Struct, frozen=True):
    """Two cases that differ along one axis. `start` and `end` are their values on it, as the user gave them."""

    axis: JudgedAxis
    baseline: CaseId
    other: CaseId
    start: str
    end: str
    metrics: tuple[Metric, ...] = METRICS
    threshold: float | None = None  # replaces the usual one for a change
    ladder: tuple[Rung, ...] = ()  # along a size: every one, the smallest first
    fair_exponent: float = 1.0
    among: int = 1  # how many comparisons one command makes, any of which could fail it by chance

    @property
    def sides(self) -> tuple[CaseId, CaseId]:
        return self.baseline, self.other

    @property
    def cases(self) -> tuple[CaseId, ...]:
        return tuple(rung.case for rung in self.ladder) or self.sides

    @property
    def sizes(self) -> tuple[str, ...]:
        """Those that the user asked for."""
        return tuple(rung.typed for rung in self.ladder if rung.is_asked)


class Plan(Struct, frozen=True):
    """The cases to launch, and the comparisons to judge."""

    cases: tuple[Case, ...]
    comparisons: tuple[Comparison, ...]
    warnings: tuple[str, ...] = ()  # what was left out of it, or had to be changed
