"""Two cases that differ along one axis, and a plan of such comparisons."""

from typing import Literal, Protocol

from msgspec import Struct

from jaxscale.model.cases import Case, CaseId
from jaxscale.model.launches import METRICS, Answer, Context, Metric

AxisName = Literal["jax", "python", "devices", "ranks", "nodes", "variant"]
# Either the two sides should cost the same, or the second may cost more and is asked to stay near its fair share.
Question = Literal["change", "scaling"]


class JudgedAxis(Protocol):
    """What the judge may ask of an axis."""

    name: AxisName
    parameter: str | None  # the name that the user gave, where there can be several such axes
    question: Question
    is_a_history: bool  # later values replace the first, so a failure that only the first has is a recovery

    def fair_ratio(self, comparison: "Comparison", baseline: Context, other: Context) -> float:
        """The other side's time over the baseline's, if nothing is wrong."""

    def shared_ratio(self, comparison: "Comparison", busy_cores: float, other: Context) -> float:
        """The same, if the baseline keeps so many cores busy and each copy of it must share them."""

    def keeps_answer(self, baseline: Answer, other: Answer) -> bool:
        """Whether the two sides should compute the same thing."""


class Comparison(Struct, frozen=True):
    """Two cases that differ along one axis. `start` and `end` are their values on it, as the user gave them."""

    axis: JudgedAxis
    baseline: CaseId
    other: CaseId
    start: str
    end: str
    metrics: tuple[Metric, ...] = METRICS
    threshold: float | None = None  # replaces the usual one for a change

    @property
    def sides(self) -> tuple[CaseId, CaseId]:
        return self.baseline, self.other


class Plan(Struct, frozen=True):
    """The cases to launch, and the comparisons to judge."""

    cases: tuple[Case, ...]
    comparisons: tuple[Comparison, ...]
