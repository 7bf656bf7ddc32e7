"""`jaxscale explain`: reproduce each finding, and find its package, its place, its causes and its cures."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from jaxscale.axes import DEVICES
from jaxscale.environments.scratch import scratch_folder
from jaxscale.judge import thresholds
from jaxscale.judge.schedule import Effort
from jaxscale.model.cases import CaseId
from jaxscale.model.findings import Diagnosis, Finding
from jaxscale.model.results import Result
from jaxscale.study.bisect.blame import Blamer
from jaxscale.study.edits.edit import together
from jaxscale.study.explain.diagnosis import diagnose
from jaxscale.study.explain.evidence import Evidence, Side
from jaxscale.study.explain.newest import on_the_newest
from jaxscale.study.explain.remedies import Remedy
from jaxscale.study.explain.trial import patch_of
from jaxscale.study.profile.perfetto import save_trace
from jaxscale.study.profile.timeline import timeline_of
from jaxscale.study.study import Study, identity

Report = Callable[[list[Evidence], Sequence[str], str], None]  # with the warnings, and what the newest release does


def explain_findings(
    study: Study, own: Sequence[Remedy], tell: Callable[[Finding], None], report: Report | None = None
) -> bytes:
    """Measure the study's plan, and explain the worst finding first. `own` are the user's remedies.

    `tell` gets each problem when it is found, and again when it is explained. `report` gets the evidence while the
    machine is still ours to launch on. Returns the proven edits as one diff.
    """
    explained: dict[object, Finding] = {}
    study.explained = lambda finding: explained.get(identity(finding), finding)
    # A case by itself needs no median: its remedies get launches of it beside their own.
    most = thresholds.MOST_ROUNDS if study.plan.comparisons else thresholds.LAUNCHES_TO_EXPLAIN
    study.ask_all(Effort(most=most, repeats_a_timeout=False))
    result = study.conclusion()
    for finding in filter(_needs_explaining, result.findings):
        tell(finding)
    with scratch_folder(shared=True) as scratch:
        inquiry = _Inquiry(study, own, scratch)
        for finding in _one_for_each_fault(result.findings):
            if _needs_explaining(finding):
                explained[identity(finding)] = inquiry.explained(finding)
                tell(explained[identity(finding)])
            elif finding.kind == "improvement":
                where = tuple(inquiry.evidence(finding.case, finding).where)
                explained[identity(finding)] = replace(finding, where=where)
        for case in _without_findings(result):
            study.diagnoses.append(inquiry.diagnosis(inquiry.evidence(case, None)))
        if report:
            report(inquiry.subjects, result.warnings, on_the_newest(inquiry.subjects, study))
    return _as_one_patch(inquiry.subjects)


def _as_one_patch(subjects: Sequence[Evidence]) -> bytes:
    """Several cases of one file may have the same cure, or ones that collide. The worst finding's then stands."""
    proven = [(one.proven, one.side.case) for one in subjects if one.proven]
    edits = [edit for edit, case in proven if case.checkout == proven[0][1].checkout]
    return patch_of(proven[0][1], together(edits)[0]) if edits else b""


def _one_for_each_fault(findings: Sequence[Finding]) -> list[Finding]:
    """A plan's fault is the same at every count, and each try of a cure is a compilation of the whole model."""
    firsts: dict[object, Finding] = {}
    for one in sorted(
        findings, key=lambda one: (one.kind != "blowup" or one.metric != "device_memory", -one.case.devices)
    ):
        is_a_plans_problem = one.case.is_compile_only and one.is_problem and one.kind != "failure"
        firsts.setdefault(DEVICES.without(one.case) if is_a_plans_problem else identity(one), one)
    return [one for one in findings if one in firsts.values()]


def _needs_explaining(finding: Finding) -> bool:
    return finding.is_problem or finding.is_about_the_answer


def _without_findings(result: Result) -> list[CaseId]:
    """The last case of each workload that has no problem: its time can still be wasted on every axis value."""

    def subject(case: CaseId) -> object:
        return (
            case.workload,
            tuple(one for one in case.params if one[0] not in case.sizes),
            case.compiled_for,
            case.label * (not case.sizes),
        )

    troubled = {subject(one.case) for one in (*result.problems, *filter(_needs_explaining, result.findings))}
    last = {subject(case.id): case.id for case in result.cases if case.outcome == "ok"}
    return [case for key, case in last.items() if key not in troubled]


class _Inquiry:
    """What the explanations of one run share: its sides with their profiles, and its swapped environments."""

    def __init__(self, study: Study, own: Sequence[Remedy], scratch: Path) -> None:
        self._study, self._own, self._scratch = study, own, scratch
        self._sides = {case.id: Side(case, study.known[case.id], scratch, study.meter) for case in study.plan.cases}
        self._blame = Blamer(study)
        self.subjects: list[Evidence] = []

    def evidence(self, case: CaseId, finding: Finding | None) -> Evidence:
        own = [one for one in self._study.plan.comparisons if case in one.cases[1:] and case != one.baseline]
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
        evidence = self.evidence(finding.case, self._blame(finding) if is_an_error else finding)
        assert evidence.finding
        finding = evidence.finding.explained_by(self.diagnosis(evidence))
        is_a_switch = any(cause.name == "changed-default" for cause in finding.causes) and not evidence.proven
        if is_a_switch and not is_an_error:
            finding = replace(finding, package="jax")  # undoing JAX's own change has undone it
        elif not is_an_error:
            finding = self._blame(finding)
        evidence.finding = finding
        return finding

    def diagnosis(self, evidence: Evidence) -> Diagnosis:
        self.subjects.append(evidence)
        diagnosis = diagnose(evidence, self._own, self._study, self._scratch)
        profiled = [side for side in (evidence.side, evidence.baseline) if side and "profile" in vars(side)]
        results = self._study.request.results
        traces = (save_trace(side.profile, results) for side in profiled if results)
        own = evidence.side.profile if evidence.side in profiled else None
        timeline = timeline_of(own.ranks, own.busiest) if own else ()
        return replace(diagnosis, traces=tuple(filter(None, traces)), timeline=timeline)
