"""`jaxscale explain`: reproduce, name the causes that fit, and try their remedies."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from jaxscale.environments.scratch import scratch_folder
from jaxscale.investigate.explain import remedies
from jaxscale.investigate.explain.causes import SUSPECTS
from jaxscale.investigate.explain.evidence import Evidence, Side
from jaxscale.investigate.explain.remedies import Remedy
from jaxscale.investigate.explain.trial import Trial
from jaxscale.judge.cures import helps, is_costly
from jaxscale.judge.schedule import Effort
from jaxscale.judge.warnings import BUDGET_WARNING
from jaxscale.measure.meter import OutOfTime
from jaxscale.measure.session import measuring
from jaxscale.measure.sweep import Stages
from jaxscale.model.cases import CaseId
from jaxscale.model.comparisons import Plan
from jaxscale.model.findings import Cause, Diagnosis, Finding
from jaxscale.model.request import Request
from jaxscale.model.results import Result


def explain(
    plan: Plan,
    request: Request,
    own: Sequence[Remedy],
    tell: Callable[[Finding], None],
    report: Callable[[list[Evidence]], None] | None = None,
) -> Result:
    """Explain the worst finding first. `own` are the user's remedies.

    `tell` gets each problem when it is found, and again when it is explained. `report` gets the evidence while the
    machine is still ours to launch on.
    """
    details = (own, request.threshold, request.metrics)
    with (
        measuring(
            request.results, "explain", plan.cases, details, fresh=request.fresh, budget_s=request.budget_s
        ) as stages,
        scratch_folder(shared=True) as scratch,
    ):
        result, launches = stages.conclude(plan, Effort(repeats_a_timeout=False))
        sides = {case.id: Side(case, launches[case.id], stages.meter) for case in plan.cases}
        findings, diagnoses, subjects = list(result.findings), [], []
        try:
            for finding in filter(lambda one: one.is_problem, findings):
                tell(finding)
            for index, finding in enumerate(findings):
                if finding.is_problem:
                    subjects.append(_evidence(plan, sides, finding.case, finding))
                    findings[index] = finding.explained_by(_diagnose(subjects[-1], own, stages, scratch))
                    subjects[-1].finding = findings[index]
                    tell(findings[index])
            for case in _without_findings(result):
                subjects.append(_evidence(plan, sides, case, None))
                diagnoses.append(_diagnose(subjects[-1], own, stages, scratch))
            if report:
                report(subjects)
        except OutOfTime:
            result = replace(result, warnings=tuple(dict.fromkeys((*result.warnings, BUDGET_WARNING))))
        result = replace(result, findings=tuple(findings), diagnoses=tuple(diagnoses))
        stages.finish(result)
    return result


def _evidence(plan: Plan, sides: dict[CaseId, Side], case: CaseId, finding: Finding | None) -> Evidence:
    own = [one for one in plan.comparisons if one.other == case and (not finding or one.baseline == finding.baseline)]
    own = [one for one in own if finding or sides[one.baseline].typical("run_s")]
    return Evidence(sides[case], sides[own[0].baseline] if own else None, own[0] if own else None, finding)


def _without_findings(result: Result) -> list[CaseId]:
    """The last case of each workload that has no problem: its time can still be wasted on every axis value."""
    troubled = {finding.case.label for finding in result.problems}
    last = {case.id.label: case.id for case in result.cases if case.outcome == "ok" and case.id.label not in troubled}
    return list(last.values())


def _diagnose(evidence: Evidence, own: Sequence[Remedy], stages: Stages, scratch: Path) -> Diagnosis:
    fitting: dict[str, str] = {}
    offered: dict[Remedy, str | None] = {}
    ruled_out = []
    for suspect in SUSPECTS:
        costs_too_much = suspect.inspects and evidence.finding and fitting and is_costly(evidence.side.launches)
        if (suspect.of_failures != evidence.failed and not evidence.timed_out) or costs_too_much:
            continue
        if words := suspect.fits(evidence):
            fitting[suspect.name] = words
            offered = dict.fromkeys(suspect.remedies(evidence, scratch), suspect.name) | offered
        elif suspect.name != "core-sharing" or evidence.finding:
            ruled_out.append(suspect.name)
    between_environments = evidence.comparison is not None and evidence.comparison.axis.question == "change"
    if evidence.finding and (between_environments or not fitting):
        offered = dict.fromkeys(remedies.switches(evidence)) | offered
    offered = dict.fromkeys(own) | offered
    outcomes = Trial(evidence, stages).run(list(offered))
    worked = sorted(
        (remedy for remedy in offered if outcomes[remedy].works),
        key=lambda remedy: outcomes[remedy].cure.ratio or outcomes[remedy].cure.after_s or 0,
    )
    confirmed = {offered[remedy] for remedy in worked}
    if not evidence.finding:  # a finding can have two causes, of which neither cure helps alone
        helped = {offered[remedy] for remedy in offered if helps(outcomes[remedy].cure.ratio)}
        for suspect in SUSPECTS:
            if suspect.removed_by_remedies and suspect.name in fitting and suspect.name not in helped:
                del fitting[suspect.name]
                ruled_out.append(suspect.name)
    causes = [Cause(name, words, name in confirmed or name == "core-sharing") for name, words in fitting.items()]
    if switch := _switch_cause(evidence, [remedy for remedy in worked if remedy.option]):
        causes.append(switch)
    elif evidence.finding and between_environments:
        ruled_out.append("changed-default")
    causes.sort(key=lambda cause: (cause.name == "core-sharing", not cause.confirmed))
    tried = tuple(cure for works, cure in outcomes.values() if not works)
    cures = tuple(outcomes[remedy].cure for remedy in worked)
    return Diagnosis(evidence.side.case.id, tuple(causes), cures, tried, tuple(ruled_out))


def _switch_cause(evidence: Evidence, worked: list[Remedy]) -> Cause | None:
    """The cause that a working switch shows. Every release changes defaults, so only one that cures is named."""
    changed = remedies.reverted_defaults(evidence)
    for remedy in worked:
        if remedy.option in changed and evidence.baseline:
            before, after = evidence.baseline.case.environment.label, evidence.side.case.environment.label
            return Cause(
                "changed-default", f"the default of {remedy.option} changed between {before} and {after}", True
            )
    if worked and evidence.finding:
        return Cause("compiler-setting", f"it lies in the part of JAX that {worked[0].option} switches", True)
    return None
