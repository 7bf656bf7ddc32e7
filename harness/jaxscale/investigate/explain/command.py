"""`jaxscale explain`: reproduce, name the causes that fit, and try their remedies."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from jaxscale.common.progress import say
from jaxscale.environments.machine import cache_folder
from jaxscale.frontends.planning import resolve
from jaxscale.investigate.explain import remedies
from jaxscale.investigate.explain.causes import SUSPECTS
from jaxscale.investigate.explain.evidence import Evidence, Side
from jaxscale.investigate.explain.remedies import Remedy
from jaxscale.investigate.explain.trial import Trial
from jaxscale.judge.rule import CHANGE
from jaxscale.judge.timing import EXPENSIVE_PAIR_S
from jaxscale.measure.sweep import Stages, measuring, result_of
from jaxscale.model.cases import CaseId, Plan
from jaxscale.model.findings import Cause, Cure, Diagnosis, Finding, Result
from jaxscale.model.request import Request
from jaxscale.output import upstream
from jaxscale.output.wording import sentence

Explained = tuple[tuple[Cause, ...], tuple[Cure, ...], tuple[Cure, ...], tuple[str, ...]]


def explain_request(request: Request, own_cures: Sequence[str], report_folder: Path | None) -> Result:
    own = [remedies.parse_remedy(text) for text in own_cures]
    if report_folder:
        upstream.check_folder(report_folder)
    plan = resolve(request)
    with measuring(request.results, "explain", plan.cases, own) as recorder:
        stages, scratch = Stages(recorder), cache_folder() / "jobs" / recorder.run.id
        launches = stages.judge(plan)
        result = result_of(plan, launches)
        sides = {case.id: Side(case, launches[case.id]) for case in plan.cases}
        findings, subjects = [], []
        for finding in result.findings:
            if finding.is_problem:
                say(f"explaining {sentence(finding)}")
                subjects.append(_evidence(plan, sides, finding.case, finding))
                causes, cures, tried, ruled_out = _explain(subjects[-1], own, stages, scratch)
                finding = replace(
                    finding,
                    cause=causes[0].name if causes else None,
                    causes=causes,
                    cures=cures,
                    tried=tried,
                    ruled_out=ruled_out,
                )
                subjects[-1].finding = finding
            findings.append(finding)
        diagnoses = []
        for case in _without_findings(result):
            subjects.append(_evidence(plan, sides, case, None))
            causes, cures, tried, ruled_out = _explain(subjects[-1], own, stages, scratch)
            diagnoses.append(Diagnosis(case, causes, cures, tried, ruled_out))
        recorder.finish(findings)
        shutil.rmtree(scratch, ignore_errors=True)
        if report_folder:
            upstream.write_report(report_folder, subjects)
    return replace(result, findings=tuple(findings), diagnoses=tuple(diagnoses))


def _evidence(plan: Plan, sides: dict[CaseId, Side], case: CaseId, finding: Finding | None) -> Evidence:
    own = [one for one in plan.comparisons if one.other == case and (not finding or one.baseline == finding.baseline)]
    own = [one for one in own if finding or sides[one.baseline].typical("run_s")]
    return Evidence(sides[case], sides[own[0].baseline] if own else None, own[0] if own else None, finding)


def _without_findings(result: Result) -> list[CaseId]:
    """The last case of each workload that has no problem: its time can still be wasted on every axis value."""
    troubled = {finding.case.label for finding in result.problems}
    last = {case.id.label: case.id for case in result.cases if case.outcome == "ok" and case.id.label not in troubled}
    return list(last.values())


def _explain(evidence: Evidence, own: list[Remedy], stages: Stages, scratch: Path) -> Explained:
    fitting: dict[str, str] = {}
    offered: dict[Remedy, str | None] = {}
    ruled_out = []
    timed_out = evidence.finding is not None and evidence.finding.outcome == "timeout"
    for suspect in SUSPECTS:
        costs_too_much = (
            suspect.inspects and evidence.finding and fitting and evidence.side.typical("wall_s") >= EXPENSIVE_PAIR_S
        )
        if (suspect.of_failures != evidence.failed and not timed_out) or costs_too_much:
            continue
        if words := suspect.fits(evidence):
            fitting[suspect.name] = words
            offered = dict.fromkeys(suspect.remedies(evidence, scratch), suspect.name) | offered
        elif suspect.name != "core-sharing" or evidence.finding:
            ruled_out.append(suspect.name)
    between_environments = evidence.comparison is not None and not evidence.comparison.along_count
    if evidence.finding and (between_environments or not fitting):
        offered = dict.fromkeys(remedies.switches(evidence)) | offered
    offered = dict.fromkeys(own) | offered
    verdicts = Trial(evidence, stages).run(list(offered))
    worked = sorted(
        (remedy for remedy in offered if verdicts[remedy][0]),
        key=lambda remedy: verdicts[remedy][1].ratio or verdicts[remedy][1].after_s or 0,
    )
    confirmed = {offered[remedy] for remedy in worked}
    if not evidence.finding:  # a finding can have two causes, of which neither cure helps alone
        helped = {offered[remedy] for remedy in offered if (verdicts[remedy][1].ratio or 1) <= 1 / CHANGE}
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
    tried = tuple(cure for works, cure in verdicts.values() if not works)
    return tuple(causes), tuple(verdicts[remedy][1] for remedy in worked), tried, tuple(ruled_out)


def _switch_cause(evidence: Evidence, worked: list[Remedy]) -> Cause | None:
    """Every release changes some defaults, so one is named only when undoing it is a cure."""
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
