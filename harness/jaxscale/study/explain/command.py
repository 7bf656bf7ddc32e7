"""`jaxscale explain`: reproduce each finding, and find its package, its place, its causes and its cures."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from jaxscale.axes import JAX
from jaxscale.environments.inventory import extras_for
from jaxscale.environments.scratch import scratch_folder
from jaxscale.judge.schedule import Effort
from jaxscale.judge.summary import ByCase
from jaxscale.judge.warnings import BUDGET_WARNING
from jaxscale.measure.meter import OutOfTime
from jaxscale.measure.session import measuring
from jaxscale.model.cases import CaseId
from jaxscale.model.comparisons import Plan
from jaxscale.model.findings import Diagnosis, Finding
from jaxscale.model.request import Request
from jaxscale.model.results import Result
from jaxscale.study.bisect.blame import Blame, blame_a_version
from jaxscale.study.explain.diagnosis import diagnose
from jaxscale.study.explain.evidence import Evidence, Side
from jaxscale.study.explain.newest import on_the_newest
from jaxscale.study.explain.remedies import Remedy
from jaxscale.study.profile.perfetto import save_trace
from jaxscale.study.profile.timeline import timeline_of
from jaxscale.study.study import Study

Report = Callable[[list[Evidence], Sequence[str], str], None]  # with the warnings, and what the newest release does


def explain(
    plan: Plan, request: Request, own: Sequence[Remedy], tell: Callable[[Finding], None], report: Report | None = None
) -> Result:
    """Explain the worst finding first. `own` are the user's remedies.

    `tell` gets each problem when it is found, and again when it is explained. `report` gets the evidence while the
    machine is still ours to launch on.
    """
    details = (own, request.threshold, request.metrics, request.growth)
    with (
        measuring(
            request.results, "explain", plan.cases, details, fresh=request.fresh, budget_s=request.budget_s
        ) as sweeper,
        scratch_folder(shared=True) as scratch,
    ):
        study = Study(sweeper)
        plan = study.past_broken_baselines(plan)
        result, launches = study.conclude(plan, Effort(repeats_a_timeout=False))
        inquiry = _Inquiry(plan, request, own, study, launches, scratch)
        findings, diagnoses = list(result.findings), list[Diagnosis]()
        try:
            for finding in filter(_needs_explaining, findings):
                tell(finding)
            for index, finding in enumerate(findings):
                if _needs_explaining(finding):
                    findings[index] = inquiry.explained(finding)
                    tell(findings[index])
                elif finding.kind == "improvement":
                    findings[index] = replace(finding, where=tuple(inquiry.evidence(finding.case, finding).where))
            diagnoses += map(inquiry.where_time_goes, _without_findings(result))
            if report:
                report(inquiry.subjects, result.warnings, on_the_newest(inquiry.subjects, request, study))
        except OutOfTime:
            result = replace(result, warnings=tuple(dict.fromkeys((*result.warnings, BUDGET_WARNING))))
        result = replace(result, findings=tuple(findings), diagnoses=tuple(diagnoses))
        study.finish(result)
    return result


def _needs_explaining(finding: Finding) -> bool:
    return finding.is_problem or finding.is_about_the_answer


def _without_findings(result: Result) -> list[CaseId]:
    """The last case of each workload that has no problem: its time can still be wasted on every axis value."""

    def subject(case: CaseId) -> object:
        return (
            case.workload,
            tuple(one for one in case.params if one[0] not in case.sizes),
            case.label * (not case.sizes),
        )

    troubled = {subject(one.case) for one in (*result.problems, *filter(_needs_explaining, result.findings))}
    last = {subject(case.id): case.id for case in result.cases if case.outcome == "ok"}
    return [case for key, case in last.items() if key not in troubled]


class _Inquiry:
    """What the explanations of one run share: its sides with their profiles, and its swapped environments."""

    def __init__(
        self, plan: Plan, request: Request, own: Sequence[Remedy], study: Study, launches: ByCase, scratch: Path
    ) -> None:
        self._plan, self._request, self._own, self._study = plan, request, own, study
        self._launches, self._scratch = launches, scratch
        self._sides = {case.id: Side(case, launches[case.id], scratch, study.meter) for case in plan.cases}
        self._blames: dict[tuple[CaseId, CaseId], Blame] = {}
        self.subjects: list[Evidence] = []

    def evidence(self, case: CaseId, finding: Finding | None) -> Evidence:
        own = [one for one in self._plan.comparisons if case in one.cases[1:] and case != one.baseline]
        if finding:
            own = [one for one in own if finding.baseline in one.cases and one.axis.name == finding.axis]
        else:
            own = [one for one in own if self._sides[one.baseline].typical("run_s") and not one.ladder]
        baseline = (finding.baseline if finding else own[0].baseline) if own else None
        return Evidence(
            self._sides[case],
            self._sides[baseline] if baseline else None,
            own[0] if own else None,
            finding,
            self._sides,
        )

    def explained(self, finding: Finding) -> Finding:
        """Another package is cleared before JAX's switches are tried on an error, and else before JAX is blamed."""
        is_an_error = finding.outcome == "error"
        evidence = self.evidence(finding.case, self._blamed(finding) if is_an_error else finding)
        assert evidence.finding
        finding = evidence.finding.explained_by(self._diagnosis(evidence))
        if any(cause.name == "changed-default" for cause in finding.causes) and not is_an_error:
            finding = replace(finding, package="jax")  # undoing JAX's own change has undone it
        elif not is_an_error:
            finding = self._blamed(finding)
        evidence.finding = finding
        return finding

    def where_time_goes(self, case: CaseId) -> Diagnosis:
        return self._diagnosis(self.evidence(case, None))

    def _diagnosis(self, evidence: Evidence) -> Diagnosis:
        self.subjects.append(evidence)
        diagnosis = diagnose(evidence, self._own, self._study, self._scratch)
        profiled = [side for side in (evidence.side, evidence.baseline) if side and "profile" in vars(side)]
        results = self._request.results
        traces = (save_trace(side.profile, results) for side in profiled if results)
        own = evidence.side.profile if evidence.side in profiled else None
        timeline = timeline_of(own.ranks, own.busiest) if own else ()
        return replace(diagnosis, traces=tuple(filter(None, traces)), timeline=timeline)

    def _blamed(self, finding: Finding) -> Finding:
        if not finding.baseline:
            return finding
        before, after = self._sides[finding.baseline].case, self._sides[finding.case].case
        if finding.axis == "package":
            return blame_a_version(finding, before, after, self._launches)
        if finding.axis != JAX.name or before.environment == after.environment:
            return finding
        if (sides := (before.id, after.id)) not in self._blames:
            self._blames[sides] = Blame(
                before, after, self._launches, extras_for(self._request.extras, self._request.platform), self._study
            )
        return self._blames[sides].assign(finding)
