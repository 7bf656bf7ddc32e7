"""The findings that a set of launches supports."""

from collections.abc import Sequence
from typing import Any

from jaxscale.judge.answers import changed_answer
from jaxscale.judge.cases import ByCase, is_settled, summarise
from jaxscale.judge.timing import Judged, judge_metrics, pairs_of
from jaxscale.model.cases import CaseId, Comparison
from jaxscale.model.findings import Finding, Kind
from jaxscale.model.launches import Launch


def findings_for(cases: Sequence[CaseId], comparisons: Sequence[Comparison], launches: ByCase) -> list[Finding]:
    found = [finding for comparison in comparisons for finding in compare(comparison, launches)]
    # Every failure is reported, even with no healthy baseline, unless every later environment has recovered.
    covered = {finding.case for finding in found if finding.kind == "failure"}
    recovered = {(finding.baseline, finding.case) for finding in found if finding.kind == "recovery"}
    for case in cases:
        later = [one for one in comparisons if one.baseline == case and not one.along_count]
        is_history = bool(later) and all((case, one.other) in recovered for one in later)
        if case not in covered and not is_history and any(launch.failed for launch in launches[case]):
            found.append(_lone_failure(case, comparisons, launches[case]))
    return sorted(found, key=lambda finding: finding.severity)


def compare(comparison: Comparison, launches: ByCase) -> list[Finding]:
    baseline, other = launches[comparison.baseline], launches[comparison.other]
    if not baseline or not other:
        return []
    no_more = is_settled(baseline) or is_settled(other)
    judged = judge_metrics(comparison, pairs_of(baseline, other), no_more=no_more)
    found = [finding for one in judged if (finding := timing_finding(comparison, one, no_more=no_more))]
    if changed := changed_answer(comparison, baseline, other):
        found.append(finding_of("changed-answer", comparison, detail=changed))
    failed_before, failed_after = (sum(launch.failed for launch in side) for side in (baseline, other))
    if failed_after and not failed_before and baseline[0].outcome != "unsupported":
        found.append(failure_finding("failure", comparison, other))
    elif (
        failed_before == len(baseline) > 1 and not comparison.along_count and all(one.outcome == "ok" for one in other)
    ):
        found.append(failure_finding("recovery", comparison, baseline))
    return found


def finding_of(kind: Kind, comparison: Comparison, **fields: Any) -> Finding:
    case = comparison.other
    baseline = comparison.baseline if comparison.baseline != case else None
    return Finding(
        kind,
        case.workload,
        dict(case.params),
        comparison.axis,
        comparison.start,
        comparison.end,
        case,
        baseline,
        **fields,
    )


def failure_finding(kind: Kind, comparison: Comparison, failing: Sequence[Launch]) -> Finding:
    summary = summarise(failing)
    detail = f"{summary.failures} of {summary.launches} launches: {summary.detail}"
    return finding_of(kind, comparison, outcome=summary.outcome, detail=detail)


def timing_finding(comparison: Comparison, judged: Judged, *, no_more: bool = False) -> Finding | None:
    verdict = judged.verdict
    if verdict.state == "changed":
        kind: Kind = "blowup" if comparison.along_count else "regression" if verdict.ratio > 1 else "improvement"
    elif verdict.state == "inconclusive" or (verdict.suspect and not no_more):
        kind = "inconclusive"
    else:
        return None
    return finding_of(
        kind,
        comparison,
        metric=judged.metric,
        ratio=_short(verdict.ratio * judged.fair),
        interval=(_short(verdict.interval[0] * judged.fair), _short(verdict.interval[1] * judged.fair)),
        excess=_short(verdict.ratio) if comparison.along_count else None,
        at_least=judged.at_least,
        pairs=verdict.pairs,
        cores=judged.cores if comparison.along_count else None,
    )


def _lone_failure(case: CaseId, comparisons: Sequence[Comparison], launches: Sequence[Launch]) -> Finding:
    for one in comparisons:
        if not one.along_count and case in (one.baseline, one.other):
            name = one.start if case == one.baseline else one.end
            return failure_finding("failure", Comparison(one.axis, case, case, name, name), launches)
    release = launches[0].context.jax
    return failure_finding("failure", Comparison("jax", case, case, release, release), launches)


def _short(value: float) -> float:
    return float(f"{value:.4g}")
