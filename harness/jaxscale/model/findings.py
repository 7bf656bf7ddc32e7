"""What was concluded. Field names are the JSON that `--json` prints, so they stay."""

import math
from typing import Literal, get_args

from msgspec import Struct, field
from msgspec.structs import replace

from jaxscale.model.cases import CaseId, Metric, Value
from jaxscale.model.comparisons import AxisName
from jaxscale.model.launches import Outcome
from jaxscale.model.places import Place, Span
from jaxscale.model.reasons import Reason
from jaxscale.model.verdicts import Verdict

# In the order in which they are shown: a wrong answer matters more than any time.
Kind = Literal[
    "failure",
    "changed-answer",
    "does-not-fit",
    "blowup",
    "regression",
    "no-speedup",
    "changed-plan",
    "inconclusive",
    "not-measured",
    "recovery",
    "improvement",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
_PROBLEMS: tuple[Kind, ...] = ("failure", "does-not-fit", "blowup", "regression", "no-speedup")
NOT_WATCHED = "it does not run while it is watched, so no cause was sought in its own code"


class Cure(Struct, frozen=True):
    """A setting or an edit that was tried. Ratios are time with it over time without it."""

    setting: str
    ratio: float | None
    before_s: float | None = None
    after_s: float | None = None
    baseline_ratio: float | None = None
    note: str | None = None
    baseline_interval: tuple[float, float] | None = None
    patch: str | None = None  # a unified diff, where it edits code
    cause: str | None = None  # the name of the one that it is for


class Cause(Struct, frozen=True):
    """A mechanism that fits the evidence. It is confirmed once one of its cures has worked."""

    name: str
    evidence: str
    confirmed: bool = False
    where: Place | None = None  # the line to change
    share: float | None = None  # of the time or the memory, or of their change
    advice: str | None = None  # what to write, in one sentence


class Finding(Struct, frozen=True):
    """A difference between two cases, or a failure of one. `from_` is spelled `from` in JSON."""

    kind: Kind
    workload: str
    params: dict[str, Value]
    axis: AxisName
    from_: str = field(name="from")
    to: str
    case: CaseId
    baseline: CaseId | None = None
    metric: Metric | None = None
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    excess: float | None = None
    outcome: Outcome | None = None
    package: str | None = None
    cause: str | None = None
    cures: tuple[Cure, ...] = ()
    at_least: bool = False
    pairs: int = 0
    cores: float | None = None
    detail: str | None = None
    causes: tuple[Cause, ...] = ()
    ruled_out: tuple[str, ...] = ()
    tried: tuple[Cure, ...] = ()
    exact: bool = True  # false where the boundary lies somewhere between `from` and `to`
    package_note: str | None = None
    notes: str | None = None
    command: str | None = None
    tied_packages: tuple[str, ...] = ()  # those that could not be swapped apart from `package`
    name: str | None = None  # of the parameter, on an axis that has one
    exponent: float | None = None
    exponent_interval: tuple[float, float] | None = None
    fair_exponent: float | None = None
    sizes: tuple[str, ...] = ()
    where: tuple[Place, ...] = ()
    traces: tuple[str, ...] = ()  # files for Perfetto, of the case and then of its baseline
    before: float | None = None
    after: float | None = None
    timeline: tuple[Span, ...] = ()  # of the case, where it has several ranks
    speedup: float | None = None
    calls: int | None = None
    is_a_fault: bool = False  # of a changed answer: the code did not change on purpose, or a value turned non-finite
    suggestions: tuple[Cure, ...] = ()  # edits that gain, and whose answer could not be compared
    warned: tuple[str, ...] = ()  # what the program and XLA have said of its speed; never stored

    @classmethod
    def of_verdict(cls, verdict: Verdict) -> "Finding":
        """The finding that reports a verdict other than `same`."""
        kind: Kind = "not-measured" if verdict.state == "not-measured" else "inconclusive"
        if verdict.code is Reason.NO_SPEEDUP:
            kind = "no-speedup"
        elif verdict.state == "changed":
            kind = "blowup" if verdict.excess else "regression" if verdict.is_worse else "improvement"
        shared = {name: getattr(verdict, name) for name in cls.__struct_fields__ if name in verdict.__struct_fields__}
        return cls(kind=kind, detail=verdict.reason, **shared)

    def explained_by(self, diagnosis: "Diagnosis") -> "Finding":
        return replace(
            self,
            cause=diagnosis.causes[0].name if diagnosis.causes else None,
            causes=diagnosis.causes,
            cures=diagnosis.cures,
            tried=diagnosis.tried,
            ruled_out=diagnosis.ruled_out,
            where=diagnosis.where,
            traces=diagnosis.traces,
            timeline=diagnosis.timeline,
            suggestions=diagnosis.suggestions,
            warned=diagnosis.warned,
        )

    @property
    def is_problem(self) -> bool:
        return self.kind in _PROBLEMS or self.is_a_fault

    @property
    def is_about_the_answer(self) -> bool:
        return self.kind == "changed-answer" or (self.kind, self.outcome) == ("failure", "wrong-result")

    @property
    def severity(self) -> tuple[int, float]:
        """Sorts the worst first."""
        size = self.excess or self.ratio or 1.0
        return KINDS.index(self.kind), -math.inf if self.is_about_the_answer else -max(size, 1 / size)


class Diagnosis(Struct, frozen=True):
    """The causes and cures of one case. Without a finding, they say where its time goes."""

    case: CaseId
    causes: tuple[Cause, ...]
    cures: tuple[Cure, ...]
    tried: tuple[Cure, ...]
    ruled_out: tuple[str, ...]
    where: tuple[Place, ...] = ()
    traces: tuple[str, ...] = ()
    parts: dict[str, float] = {}  # seconds by kind of work, which add up to one call or to the program's wall time
    timeline: tuple[Span, ...] = ()
    suggestions: tuple[Cure, ...] = ()
    warned: tuple[str, ...] = ()


class Advice(Struct, frozen=True):
    """What a bisection means for choosing a release."""

    newest_good: str | None
    requirement: str | None
    skipped: dict[str, str]
    pins: tuple[str, ...] = ()  # requirements for the packages other than JAX that carry a step
    axis: AxisName = "jax"  # the one that was searched
    name: str | None = None  # of its package or size
    largest: int | None = None  # the largest size whose plan fits
    largest_with_room: int | None = None  # the same, with what a real GPU can add
