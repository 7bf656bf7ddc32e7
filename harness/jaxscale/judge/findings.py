"""The findings that verdicts and failures amount to."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from jaxscale.judge.answers import compare_answers
from jaxscale.judge.pairs import ran
from jaxscale.judge.plans import plan_findings
from jaxscale.judge.screening import launches_beside_a_failure
from jaxscale.judge.summary import ByCase, is_final, is_unsupported, summarise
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
    found += list(plan_findings(cases, comparisons, launches, found))
    changes = [one for one in comparisons if one.axis.question == "change"]
    told = _failures_told(found, changes, launches)
    found += (
        lone_failure(launches[case], changes) for case in cases if _ways_of_failing(launches[case]) and case not in told
    )
    return sorted(found, key=lambda finding: finding.severity)


def _failures_told(found: Sequence[Finding], changes: Sequence[Comparison], launches: ByCase) -> set[CaseId]:
    """The failing cases that need no finding of their own. `changes` are in the order of their history.

    Releases that fail alike form a stretch. It is told by the step into it, or by the recovery after it if every
    later release has recovered, or else by its first and last release.
    """
    alike = [
        (one.baseline, one.other)
        for one in changes
        if one.axis.is_a_history and _ways_of_failing(launches[one.baseline]) & _ways_of_failing(launches[one.other])
    ]
    after_a_step = {one.case for one in found if one.kind == "failure"}
    for before, after in alike:
        if before in after_a_step:
            after_a_step.add(after)
    mending = {(one.baseline, one.case) for one in found if one.kind == "recovery"}
    mended = set[CaseId]()
    for case in reversed([one.baseline for one in changes if _ways_of_failing(launches[one.baseline])]):
        if all(one.sides in mending for one in changes if one.baseline == case):
            mended.add(case)
            mending.update(pair for pair in alike if pair[1] == case)
    inside = {before for before, _ in alike} & {after for _, after in alike}
    return after_a_step | mended | inside


def timing_findings(verdicts: Iterable[Verdict]) -> list[Finding]:
    return [
        Finding.of_verdict(one) for one in verdicts if not one.follows_run and (one.state == "changed" or one.suspect)
    ]


def outcome_findings(comparison: Comparison, launches: ByCase) -> list[Finding]:
    """What two cases show apart from their times: a changed answer, a failure or a recovery."""
    baseline, other = (launches.get(side, []) for side in comparison.sides)
    if not baseline or not other:
        return []
    found = [] if comparison.other.is_compile_only else answer_findings(comparison, baseline, other)
    if _ways_of_failing(other) and _is_clean(baseline):
        found.append(failure_finding("failure", comparison, other))
    elif _ways_of_failing(baseline) and _is_clean(other) and comparison.axis.is_a_history:
        always_failed = len(baseline) > 1 and all(launch.failed for launch in baseline)
        if always_failed or _is_cleared(other, baseline):
            found.append(failure_finding("recovery", comparison, baseline))
    return found


def not_yet_cleared(comparisons: Iterable[Comparison], launches: ByCase) -> Iterator[CaseId]:
    """The releases beside a failing one that have had too few launches to show that they do not fail too."""
    for one in comparisons:
        for clean, failing in (one.sides, one.sides[::-1]) if one.axis.is_a_history else ():
            own, beside = launches[clean], launches[failing]
            if _ways_of_failing(beside) and _is_clean(own) and not _is_cleared(own, beside):
                yield clean


def _is_cleared(clean: Sequence[Launch], failing: Sequence[Launch]) -> bool:
    return is_final(clean) or len(clean) >= launches_beside_a_failure(failing)


def _ways_of_failing(launches: Sequence[Launch]) -> set[str]:
    return {launch.outcome for launch in launches if launch.failed}


def _is_clean(launches: Sequence[Launch]) -> bool:
    return bool(launches) and not _ways_of_failing(launches) and not is_unsupported(launches)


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
