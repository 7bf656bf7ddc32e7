"""The findings that verdicts and failures amount to."""

from collections.abc import Iterable, Sequence
from typing import Any

from jaxscale.judge.answers import compare_answers
from jaxscale.judge.pairs import ran
from jaxscale.judge.summary import ByCase, is_unsupported, summarise
from jaxscale.judge.thresholds import POLICIES
from jaxscale.model.cases import CaseId
from jaxscale.model.comparisons import AxisName, Comparison
from jaxscale.model.findings import Finding, Kind
from jaxscale.model.launches import Launch
from jaxscale.model.verdicts import Verdict


def findings_for(
    cases: Sequence[CaseId], comparisons: Sequence[Comparison], launches: ByCase, verdicts: Iterable[Verdict]
) -> list[Finding]:
    """Every finding of a run, worst first."""
    found = timing_findings(verdicts) + [one for each in comparisons for one in outcome_findings(each, launches)]
    # Every failure is reported, even with no healthy baseline, unless every later environment has recovered.
    covered = {finding.case for finding in found if finding.kind == "failure"}
    recovered = {(finding.baseline, finding.case) for finding in found if finding.kind == "recovery"}
    changes = [one for one in comparisons if one.axis.question == "change"]
    for case in cases:
        if case not in covered and any(launch.failed for launch in launches[case]):
            later = [one.sides for one in changes if one.baseline == case]
            if not later or not recovered.issuperset(later):
                found.append(lone_failure(launches[case], changes))
    return sorted(found, key=lambda finding: finding.severity)


def timing_findings(verdicts: Iterable[Verdict]) -> list[Finding]:
    return [
        Finding.of_verdict(one) for one in verdicts if not one.follows_run and (one.state == "changed" or one.suspect)
    ]


def outcome_findings(comparison: Comparison, launches: ByCase) -> list[Finding]:
    """What two cases show apart from their times: a changed answer, a failure or a recovery."""
    baseline, other = (launches.get(side, []) for side in comparison.sides)
    if not baseline or not other:
        return []
    found = answer_findings(comparison, baseline, other)
    failed_before, failed_after = (sum(launch.failed for launch in side) for side in (baseline, other))
    always_failed, now_runs = failed_before == len(baseline) > 1, all(launch.outcome == "ok" for launch in other)
    if failed_after and not failed_before and baseline[0].outcome != "unsupported":
        found.append(failure_finding("failure", comparison, other))
    elif always_failed and now_runs and comparison.axis.is_a_history:
        found.append(failure_finding("recovery", comparison, baseline))
    return found


def loses_support(baseline: Sequence[Launch], other: Sequence[Launch]) -> bool:
    return bool(ran(baseline)) and is_unsupported(other)


def is_striking(finding: Finding) -> bool:
    """Whether a finding belongs on the page although no run reported it: a faint doubt does not."""
    size = finding.excess or finding.ratio or 1.0
    return (
        finding.kind != "inconclusive" or bool(finding.excess) or max(size, 1 / size) >= POLICIES["change"].must_exclude
    )


def answer_findings(comparison: Comparison, baseline: Sequence[Launch], other: Sequence[Launch]) -> list[Finding]:
    change, turned_non_finite, _ = compare_answers(comparison.axis, baseline, other)
    is_a_fault = turned_non_finite or not comparison.axis.changes_the_code
    return [finding_of("changed-answer", comparison, detail=change, is_a_fault=is_a_fault)] if change else []


def finding_of(kind: Kind, comparison: Comparison, **fields: Any) -> Finding:
    case, values = comparison.other, (comparison.start, comparison.end)
    return Finding(
        kind,
        case.workload,
        dict(case.params),
        comparison.axis.name,
        *values,
        case,
        comparison.baseline,
        name=comparison.axis.parameter,
        sizes=comparison.sizes,
        **fields,
    )


def failure_finding(kind: Kind, comparison: Comparison, failing: Sequence[Launch]) -> Finding:
    return finding_of(kind, comparison, outcome=summarise(failing).outcome, detail=_share_that_failed(failing))


def lone_failure(launches: Sequence[Launch], changes: Sequence[Comparison] = ()) -> Finding:
    """A failure with no healthy baseline."""
    return lone_finding("failure", launches, changes, detail=_share_that_failed(launches))


def lone_finding(kind: Kind, launches: Sequence[Launch], changes: Sequence[Comparison], detail: str | None) -> Finding:
    """A finding on one case. It is placed at its value in one of `changes`, or else at its JAX release."""
    case = launches[0].case
    axis: AxisName = "jax"
    name, value = None, case.environment if case.recipe else launches[0].context.jax
    if own := next((one for one in changes if case in one.sides), None):
        axis, name, value = own.axis.name, own.axis.parameter, own.start if case == own.baseline else own.end
    outcome = summarise(launches).outcome
    return Finding(
        kind, case.workload, dict(case.params), axis, value, value, case, outcome=outcome, detail=detail, name=name
    )


def _share_that_failed(launches: Sequence[Launch]) -> str:
    summary = summarise(launches)
    return f"{summary.failures} of {summary.launches} launches: {summary.detail}"
