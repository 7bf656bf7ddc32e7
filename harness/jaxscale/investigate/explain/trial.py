"""Launch a case again under each remedy, and choose the comparisons that show whether the finding is gone."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from jaxscale.axes import SETTING
from jaxscale.common.errors import UsageError
from jaxscale.common.figures import number, rounded
from jaxscale.common.privacy import scrub
from jaxscale.common.progress import say
from jaxscale.investigate.explain.evidence import Evidence
from jaxscale.investigate.explain.remedies import Remedy
from jaxscale.judge import cures, thresholds
from jaxscale.judge.answers import changed_answer
from jaxscale.judge.levels import level_ratio
from jaxscale.judge.pairs import ran, typical
from jaxscale.judge.schedule import cut_beside
from jaxscale.judge.summary import ByCase, by_case, is_cut
from jaxscale.judge.verdicts import verdicts_for
from jaxscale.measure.sweep import Stages
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.comparisons import Comparison, Plan
from jaxscale.model.findings import Cure
from jaxscale.model.launches import Cut, Launch, Metric
from jaxscale.model.verdicts import Verdict


class Outcome(NamedTuple):
    """Whether a remedy is a cure, and what it did."""

    works: bool
    cure: Cure


class Trial:
    """The launches that try some remedies on one case."""

    def __init__(self, evidence: Evidence, stages: Stages) -> None:
        self._evidence, self._stages, self._side = evidence, stages, evidence.side
        healthy = evidence.healthy
        self._healthy = healthy if healthy and ran(healthy.launches) else None

    def run(self, remedies: Sequence[Remedy]) -> dict[Remedy, Outcome]:
        outcomes = {remedy: Outcome(False, cure) for remedy in remedies if (cure := self._screen(remedy))}
        if promising := [remedy for remedy in remedies if remedy not in outcomes]:
            say(f"confirming on fresh launches: {'; '.join(remedy.text for remedy in promising)}")
            fresh = self._launch_together(promising)
            outcomes |= {remedy: self._outcome(remedy, fresh) for remedy in promising}
        return outcomes

    def _metric(self, remedy: Remedy) -> Metric:
        side, finding = self._side, self._evidence.finding
        if finding and finding.metric:
            return finding.metric
        if side.case.id.is_program:
            compiles_most = side.typical("compile_s") > side.typical("run_s")
            return "first_call" if compiles_most or remedy.needs_first_run else "run"
        compiles_once = side.typical("recompiles") < thresholds.RECOMPILES_PER_CALL
        return "first_call" if remedy.needs_first_run and compiles_once else "run"

    def _screen(self, remedy: Remedy) -> Cure | None:
        """One launch weeds out most remedies. Returns why this one is out, if it is."""
        say(f"trying {remedy.text}")
        if remedy.setting.launcher_args and self._side.case.launcher.kind == "local":
            return Cure(remedy.text, None, note="a single rank is started without a launcher")
        case = _under(remedy, self._side.case)
        cut = None if self._evidence.failed else cures.cut_for_screening(self._side.launches)
        try:
            launch = self._stages.repeat([case], 1 + remedy.needs_first_run, lambda *_: cut)[case.id][-1]
        except UsageError as error:
            return Cure(remedy.text, None, note=scrub(f"rejected: {error}"))
        if launch.outcome != "ok":
            return Cure(remedy.text, None, note=_trouble(launch))
        ratio = None if self._evidence.failed else level_ratio(self._side.launches, [launch], self._metric(remedy))
        if ratio is None or cures.is_promising(ratio, self._evidence.finding):
            return None
        return Cure(remedy.text, rounded(ratio, 3), note=f"{number(ratio)}x in one launch")

    def _launch_together(self, remedies: list[Remedy]) -> ByCase:
        side, healthy = self._side, self._healthy
        cured = [_under(remedy, side.case) for remedy in remedies]
        baselines = [healthy.case, *(_under(remedy, healthy.case) for remedy in remedies)] if healthy else []
        if self._evidence.failed:
            fresh = self._stages.repeat(baselines, thresholds.LAUNCHES_ALONE)
            fresh.update(self._stages.repeat(cured, cures.clean_launches_needed(side.launches)))
            return fresh

        def cut(case: CaseId, launches: ByCase) -> Cut | None:
            """Only a case that had to be cut before is cut again, far beyond the remedies' times."""
            faster = ran([launch for one in cured for launch in launches[one.id]])
            if case != side.case.id or not faster or not is_cut(side.launches):
                return None
            return cut_beside(Comparison(SETTING, faster[0].case, case, "", ""), faster)

        plan = Plan((*cured, side.case, *baselines), tuple(map(self._gain, remedies)))
        return self._stages.compare(plan, cures.effort_to_confirm(self._evidence.finding, side.launches), cut)

    def _gain(self, remedy: Remedy) -> Comparison:
        case = self._side.case
        return Comparison(SETTING, _under(remedy, case).id, case.id, remedy.text, "the case", (self._metric(remedy),))

    def _effects(self, remedy: Remedy, fresh: ByCase) -> cures.Effects:
        gain, healthy, asked = self._gain(remedy), self._healthy, self._evidence.comparison
        if not healthy or not asked:
            return cures.Effects(_verdict(gain, fresh))
        gap, baseline_with = replace(asked, other=gain.baseline, metrics=gain.metrics), _under(remedy, healthy.case).id
        if not ran(fresh[healthy.case.id]):  # its earlier launches must do
            earlier = by_case([*healthy.launches, *fresh[gap.other]])
            return cures.Effects(_verdict(gain, fresh), _verdict(gap, earlier, alternated=False))
        on_baseline = replace(gain, baseline=healthy.case.id, other=baseline_with)
        return cures.Effects(
            *(_verdict(one, fresh) for one in (gain, gap, replace(gap, baseline=baseline_with), on_baseline))
        )

    def _outcome(self, remedy: Remedy, fresh: ByCase) -> Outcome:
        side, metric = self._side, self._metric(remedy)
        cured = fresh[_under(remedy, side.case).id]
        if broken := next((one for one in cured if one.outcome != "ok"), None):
            return Outcome(False, Cure(remedy.text, None, note=_trouble(broken)))
        if self._changes_answer(cured):
            return Outcome(False, Cure(remedy.text, None, note="it changes the answer"))
        effects, before, after = (
            self._effects(remedy, fresh),
            typical(fresh[side.case.id], metric),
            typical(cured, metric),
        )
        cure = Cure(remedy.text, effects.gain.ratio and rounded(1 / effects.gain.ratio, 3), before, after)
        if effects.on_baseline:
            cure = replace(
                cure, baseline_ratio=effects.on_baseline.ratio, baseline_interval=effects.on_baseline.interval
            )
        if self._evidence.failed:
            return Outcome(True, replace(cure, note=f"{len(cured)} of {len(cured)} launches ran"))
        if objection := cures.objection(effects, self._evidence.finding):
            return Outcome(False, replace(cure, note=objection))
        if metric == "memory" and before and after:
            cure = replace(cure, before_s=None, after_s=None, note=f"{before / 1e6:.0f} MB -> {after / 1e6:.0f} MB")
        if remedy.setting.xla_flags and side.context.own_xla_flags:
            cure = replace(cure, note="add it to the XLA_FLAGS that the program sets")
        return Outcome(True, replace(cure, note="from the second run on") if remedy.needs_first_run else cure)

    def _changes_answer(self, cured: list[Launch]) -> bool:
        """Whether it gives neither the case's own answer nor, since that may be the wrong one, the baseline's."""
        sides = [self._side]
        if self._healthy and self._healthy.case.environment != self._side.case.environment:
            sides.append(self._healthy)
        known = [side.launches for side in sides if any(one.answer for one in side.launches)]
        return bool(known) and all(changed_answer(SETTING, launches, cured) for launches in known)


def _under(remedy: Remedy, case: Case) -> Case:
    return replace(case, setting=case.setting + remedy.setting, is_experiment=True)


def _verdict(comparison: Comparison, launches: ByCase, *, alternated: bool = True) -> Verdict:
    return verdicts_for([comparison], launches, alternated=alternated)[0]


def _trouble(launch: Launch) -> str:
    if launch.outcome == "unsupported":
        return "this release does not accept it"
    return "no faster" if launch.cut_short else f"{launch.outcome} with it"
