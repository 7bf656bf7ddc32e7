"""Launch a case again under each remedy, and credit only those under which the finding is gone."""

import math
from collections.abc import Sequence
from statistics import median

from msgspec.structs import replace

from jaxscale.common.errors import UsageError
from jaxscale.common.progress import say
from jaxscale.investigate.explain.evidence import Evidence
from jaxscale.investigate.explain.remedies import Remedy
from jaxscale.judge import rule
from jaxscale.judge.answers import changed_answer
from jaxscale.judge.cases import ByCase
from jaxscale.judge.fair_share import fair_ratio
from jaxscale.judge.timing import EXPENSIVE_PAIR_S, pairs_of
from jaxscale.measure.sweep import Stages
from jaxscale.model.cases import Case, Comparison
from jaxscale.model.findings import Cure
from jaxscale.model.launches import Cut, Launch, Metric
from jaxscale.output.wording import number

_CLEAN_LAUNCHES = (6, 30)  # the least and most that must pass before a failure counts as cured


class Trial:
    def __init__(self, evidence: Evidence, stages: Stages) -> None:
        self._evidence, self._stages, self._side = evidence, stages, evidence.side
        finding, side = evidence.finding, evidence.side
        compiles_most = side.typical("compile_s") > side.typical("run_s") and side.case.id.is_program
        self._metric: Metric = (finding and finding.metric) or ("first_call" if compiles_most else "run")
        healthy = evidence.healthy
        self._healthy = healthy if healthy and all(one.outcome == "ok" for one in healthy.launches) else None
        self._expensive = side.typical("wall_s") >= EXPENSIVE_PAIR_S

    def run(self, remedies: Sequence[Remedy]) -> dict[Remedy, tuple[bool, Cure]]:
        """For each remedy, whether it is a cure, and what it did."""
        verdicts = {remedy: (False, cure) for remedy in remedies if (cure := self._screen(remedy))}
        if promising := [remedy for remedy in remedies if remedy not in verdicts]:
            say(f"confirming on fresh launches: {'; '.join(remedy.text for remedy in promising)}")
            fresh = self._launch_together(promising)
            verdicts |= {remedy: self._judge(remedy, fresh) for remedy in promising}
        return verdicts

    def _under(self, remedy: Remedy, case: Case) -> Case:
        return replace(case, setting=case.setting + remedy.setting, copy=1)  # a copy stays out of the history

    def _metric_for(self, remedy: Remedy) -> Metric:
        repeats = self._side.typical("recompiles") >= 0.5 and not self._side.case.id.is_program
        return "first_call" if remedy.needs_first_run and not repeats and not self._evidence.finding else self._metric

    def _screen(self, remedy: Remedy) -> Cure | None:
        """One launch weeds out most remedies. Returns why this one is out, if it is."""
        say(f"trying {remedy.text}")
        if remedy.setting.launcher_args and self._side.case.launcher.kind == "local":
            return Cure(remedy.text, None, note="a single rank is started without a launcher")
        case, metric = self._under(remedy, self._side.case), self._metric_for(remedy)
        cut = Cut(*(max(5.0, 1.2 * self._side.typical(field)) for field in ("first_call_s", "run_s")))
        try:
            limit = None if self._evidence.failed else cut
            launch = self._stages.repeat([case], 1 + remedy.needs_first_run, lambda *_: limit)[case.id][-1]
        except UsageError as error:
            return Cure(remedy.text, None, note=f"rejected: {error}")
        if launch.outcome != "ok":
            return Cure(remedy.text, None, note=_trouble(launch))
        if self._evidence.failed:
            return None
        ratio = _typical([launch], metric) / _typical(self._side.launches, metric)
        # Halfway to the baseline, on a log scale, is worth a closer look.
        enough = (
            (self._evidence.finding.excess or self._evidence.finding.ratio or 1) ** -0.4
            if self._evidence.finding
            else 0.85
        )
        return None if ratio <= enough else Cure(remedy.text, _short(ratio), note=f"{number(ratio)}x in one launch")

    def _launch_together(self, remedies: list[Remedy]) -> ByCase:
        side, healthy, finding = self._side, self._healthy, self._evidence.finding
        cured = [self._under(remedy, side.case) for remedy in remedies]
        cured_baselines = [self._under(remedy, healthy.case) for remedy in remedies] if healthy else []
        if self._evidence.failed:
            rate = sum(one.failed for one in side.launches) / (len(side.launches) + 1)
            rounds = min(max(math.ceil(math.log(0.01) / math.log(1 - rate)), _CLEAN_LAUNCHES[0]), _CLEAN_LAUNCHES[1])
            both = self._stages.repeat([healthy.case, *cured_baselines], 3) if healthy else None
            fresh = self._stages.repeat(cured, rounds)
            fresh.update(both or {})
            return fresh
        large = bool(finding and (finding.excess or finding.ratio or 1) >= 3)
        # A slow case that was just measured far beyond any drift is not worth launching again.
        again = [] if large and self._expensive else [side.case]
        rounds = (2 if large else 4) if self._expensive else (5 if large else 10)
        return self._stages.repeat([*again, *cured, *([healthy.case] if healthy else []), *cured_baselines], rounds)

    def _judge(self, remedy: Remedy, fresh: ByCase) -> tuple[bool, Cure]:
        side, healthy, metric = self._side, self._healthy, self._metric_for(remedy)
        cured = fresh[self._under(remedy, side.case).id]
        if broken := next((one for one in cured if one.outcome != "ok"), None):
            return False, Cure(remedy.text, None, note=_trouble(broken))
        if self._changes_answer(cured):
            return False, Cure(remedy.text, None, note="it changes the answer")
        on_baseline = (
            _logs(fresh[healthy.case.id], fresh[self._under(remedy, healthy.case).id], metric) if healthy else []
        )
        after = _typical(cured, metric)
        cure = Cure(remedy.text, None, None, after)
        if on_baseline:
            ratio, (low, high) = rule.estimate(on_baseline)
            cure = replace(cure, baseline_ratio=_short(ratio), baseline_interval=(_short(low), _short(high)))
        if self._evidence.failed:
            return True, replace(cure, note=f"{len(cured)} of {len(cured)} launches ran")
        before = _typical(fresh[side.case.id] or side.launches, metric)
        logs = _logs(fresh[side.case.id], cured, metric) or [
            math.log(_typical([one], metric) / before) for one in cured
        ]
        ratio, (_, high) = rule.estimate(logs)
        cure = replace(cure, ratio=_short(ratio), before_s=before)
        if high >= 1 or ratio > 1 / rule.CHANGE:
            return False, replace(cure, note=f"{number(ratio)}x, which is no clear gain")
        if healthy and (left := self._remaining(fresh[healthy.case.id], cured, metric)):
            return False, replace(cure, note=f"it helps, but {number(left)}x remains")
        if metric == "memory":
            cure = replace(cure, before_s=None, after_s=None, note=f"{before / 1e6:.0f} MB -> {after / 1e6:.0f} MB")
        if remedy.setting.xla_flags and side.context.own_xla_flags:
            cure = replace(cure, note="add it to the XLA_FLAGS that the program sets")
        return True, replace(cure, note="from the second run on") if remedy.needs_first_run else cure

    def _remaining(self, healthy: list[Launch], cured: list[Launch], metric: Metric) -> float | None:
        """What is left of the finding, if it would still be one."""
        comparison, logs = self._evidence.comparison, _logs(healthy, cured, metric)
        assert comparison
        ratio, (low, _) = rule.estimate(logs)
        if comparison.along_count:
            excess = ratio / fair_ratio(comparison, healthy[0].context, cured[0].context)
            return excess if excess >= rule.BLOW_UP else None
        return ratio if ratio >= rule.BETWEEN_ENVIRONMENTS.must_see or (ratio >= rule.CHANGE and low > 1) else None

    def _changes_answer(self, cured: list[Launch]) -> bool:
        """It must still give the answer of the case itself or, since that may be the wrong one, of the baseline."""
        case = self._side.case.id
        same_counts = [
            self._side,
            *(
                [self._healthy]
                if self._healthy and self._healthy.case.environment != self._side.case.environment
                else []
            ),
        ]
        known = [side.launches for side in same_counts if any(one.answer for one in side.launches)]
        return bool(known) and all(changed_answer(Comparison("jax", case, case, "", ""), side, cured) for side in known)


def _logs(before: Sequence[Launch], after: Sequence[Launch], metric: Metric) -> list[float]:
    values = [(one.value(metric), other.value(metric)) for one, other in pairs_of(before, after)]
    return [math.log(new / old) for old, new in values if old and new]


def _typical(launches: Sequence[Launch], metric: Metric) -> float:
    return median([value for one in launches if (value := one.value(metric))] or [math.nan])


def _trouble(launch: Launch) -> str:
    if launch.outcome == "unsupported":
        return "this release does not accept it"
    return "no faster" if launch.cut_short else f"{launch.outcome} with it"


def _short(value: float) -> float:
    return float(f"{value:.3g}")
