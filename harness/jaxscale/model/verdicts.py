"""The judge's answer for one comparison and metric. Field names are the JSON that `--json` prints, so they stay."""

from msgspec import Struct, field
from msgspec.structs import replace

from jaxscale.model.cases import CaseId, Metric, Value
from jaxscale.model.comparisons import AxisName
from jaxscale.model.launches import Hardware
from jaxscale.model.reasons import Reason, State, Why


class Conditions(Struct, frozen=True):
    """What a verdict holds under."""

    hardware: Hardware
    ambient: dict[str, str]  # the tuning variables that the launches inherited
    threshold: float  # the least ratio that counts as changed; over the fair one, along a count
    alternated: bool = True  # false where the two sides come from separate runs, so that drift is not ruled out
    interleaved: bool = False  # the sides alternated call by call, and not only launch by launch


class Verdict(Struct, frozen=True):
    """What one metric did between two cases. Ratios are `case` over `baseline`; `from_` is `from` in JSON."""

    workload: str
    params: dict[str, Value]
    axis: AxisName
    from_: str = field(name="from")
    to: str
    metric: Metric
    state: State
    case: CaseId
    baseline: CaseId
    name: str | None = None  # of the parameter or package, on an axis that has one
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    pairs: int = 0
    at_least: bool = False  # the slower side was stopped, so the change is at least this large
    excess: float | None = None  # the ratio over the fair one, where scaling is judged
    cores: float | None = None
    excludes: float | None = None  # for `same`: the smallest harmful ratio that it rules out
    reason: str | None = None  # why it is inconclusive or not measured
    suspect: bool = False  # inconclusive, with a sign of trouble that deserves a finding
    follows_run: bool = False  # a first call includes one run, and that run accounts for the difference
    conditions: Conditions | None = None
    exponent: float | None = None  # along a size: the power of it with which the metric grows, beyond a fixed part
    exponent_interval: tuple[float, float] | None = None
    fair_exponent: float | None = None
    sizes: tuple[str, ...] = ()
    before: float | None = None  # the two figures of which `ratio` is the quotient
    after: float | None = None
    code: Reason | None = None  # of which `reason` is the message
    speedup: float | None = None  # where a fixed total is split further: the baseline's time over this one's
    calls: int | None = None  # the length of the loops, where the metric rises with every call
    is_a_rate: bool = False  # a `value` of which more is better

    def because(self, why: Why, *, suspect: bool = False) -> "Verdict":
        """The same figures, in the state that this reason gives them."""
        return replace(self, state=why.code.state, code=why.code, reason=why.message, suspect=suspect, excludes=None)

    @property
    def is_decided(self) -> bool:
        return self.state in ("same", "changed")

    @property
    def alternated(self) -> bool:
        return self.conditions is None or self.conditions.alternated

    @property
    def is_worse(self) -> bool:
        """Along a count or a size, only losses count as changes."""
        return self.state == "changed" and (self.excess is not None or ((self.ratio or 1) > 1) != self.is_a_rate)

    @property
    def is_open(self) -> bool:
        """It leaves a question unanswered that no other verdict takes up."""
        return not self.is_decided and not self.follows_run
