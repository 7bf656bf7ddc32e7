"""What was concluded. Field names are the JSON that `--json` prints, so they stay."""

from typing import Literal

from msgspec import Struct, field

from jaxscale.model.cases import Axis, CaseId, Value
from jaxscale.model.launches import Failure, Metric, Outcome

Kind = Literal["failure", "blowup", "regression", "changed-answer", "inconclusive", "recovery", "improvement"]
WORST_FIRST: tuple[Kind, ...] = (
    "failure",
    "blowup",
    "regression",
    "changed-answer",
    "inconclusive",
    "recovery",
    "improvement",
)


class CaseSummary(Struct, frozen=True):
    """One case over all of its launches. Times are medians, in seconds."""

    workload: str
    params: dict[str, Value]
    jax: str
    devices: int
    ranks: int
    outcome: Outcome
    launches: int
    failures: int
    run_s: float | None
    first_call_s: float | None
    detail: str | None
    environment: str
    nodes: int
    at_least: bool
    import_s: float | None
    compile_s: float | None
    cpu_s: float | None
    memory: int | None
    devices_seen: int | None
    cpus: tuple[str, ...]
    accelerator: str | None
    packages: dict[str, str]
    failure: Failure | None
    id: CaseId


class Cure(Struct, frozen=True):
    """A setting that was tried. Ratios are time with it over time without it."""

    setting: str
    ratio: float | None
    before_s: float | None = None
    after_s: float | None = None
    baseline_ratio: float | None = None
    note: str | None = None
    baseline_interval: tuple[float, float] | None = None


class Cause(Struct, frozen=True):
    name: str
    evidence: str
    confirmed: bool = False


class Finding(Struct, frozen=True):
    """A difference between two cases, or a failure of one. `from_` is spelled `from` in JSON."""

    kind: Kind
    workload: str
    params: dict[str, Value]
    axis: Axis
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

    @property
    def is_problem(self) -> bool:
        return self.kind in ("failure", "blowup", "regression")

    @property
    def severity(self) -> tuple[int, float]:
        """Sorts the worst first."""
        size = self.excess or self.ratio or 1.0
        return WORST_FIRST.index(self.kind), -max(size, 1 / size)


class Diagnosis(Struct, frozen=True):
    """Where the time goes in a case that has no finding."""

    case: CaseId
    causes: tuple[Cause, ...]
    cures: tuple[Cure, ...]
    tried: tuple[Cure, ...]
    ruled_out: tuple[str, ...]


class Advice(Struct, frozen=True):
    """What a bisection means for choosing a release."""

    newest_good: str | None
    requirement: str | None
    skipped: dict[str, str]
    pins: tuple[str, ...] = ()  # requirements for the packages other than JAX that carry a step


class Result(Struct, frozen=True, kw_only=True):
    schema: int = 1
    cases: tuple[CaseSummary, ...]
    findings: tuple[Finding, ...]
    warnings: tuple[str, ...] = ()
    diagnoses: tuple[Diagnosis, ...] = ()
    advice: Advice | None = None

    @property
    def problems(self) -> tuple[Finding, ...]:
        """The blow-ups, regressions and failures: the findings that make the command exit with 1."""
        return tuple(finding for finding in self.findings if finding.is_problem)
