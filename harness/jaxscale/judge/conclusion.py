"""The result of a run: its verdicts, its findings, and whatever kept it from measuring."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from jaxscale.judge import validity
from jaxscale.judge.compiled import sharding_of
from jaxscale.judge.findings import finding_of, findings_for, lone_finding, loses_support
from jaxscale.judge.own_output import describe_own_output, own_outputs_in
from jaxscale.judge.pairs import ran
from jaxscale.judge.summary import ByCase, by_case, is_unsupported, summarise
from jaxscale.judge.verdicts import verdicts_for, verdicts_out_of_time
from jaxscale.judge.warnings import BUDGET_WARNING, warnings_for
from jaxscale.model.comparisons import Comparison, Plan
from jaxscale.model.findings import Finding
from jaxscale.model.results import CaseSummary, Result
from jaxscale.model.verdicts import Verdict


def conclude(plan: Plan, launches: ByCase, *, out_of_time: bool = False) -> Result:
    verdicts = (verdicts_out_of_time if out_of_time else verdicts_for)(plan.comparisons, launches)
    cases = [case for case in plan.cases if not case.is_experiment]
    launches = by_case(launch for case in cases for launch in launches[case.id])
    findings = findings_for([case.id for case in cases], plan.comparisons, launches, verdicts)
    obstacles = [
        *obstacles_for(launches),
        *_lost_by_a_change(plan.comparisons, launches),
        *_never_launched(plan, launches),
    ]
    has_problems = any(finding.is_problem or finding.kind == "recovery" for finding in findings)
    summaries = [summarise(launches[case.id], case.environment.label) for case in cases if launches[case.id]]
    return Result(
        cases=_with_shardings(summaries, verdicts),
        findings=tuple(without_self_inflicted(findings, launches)),
        warnings=(*plan.warnings, *warnings_for(launches), *[BUDGET_WARNING] * out_of_time),
        verdicts=tuple(verdicts),
        recompiling=tuple({case.workload: None for case, each in launches.items() if validity.mostly_recompiles(each)}),
        obstacles=tuple(obstacles or ([] if has_problems else never_compared(plan.comparisons, verdicts, launches))),
    )


def _with_shardings(cases: Sequence[CaseSummary], verdicts: Sequence[Verdict]) -> tuple[CaseSummary, ...]:
    of_a_split = defaultdict(list)
    for one in verdicts:
        if one.axis in one.case.split and one.case.devices > one.baseline.devices:
            of_a_split[one.case].append(one)
    return tuple(
        case if case.traffic is None else replace(case, sharding=sharding_of(of_a_split[case.id], case.traffic))
        for case in cases
    )


def without_self_inflicted(findings: Sequence[Finding], launches: ByCase) -> list[Finding]:
    """An error that the first launch's files bring about is no fault of the release or the count."""
    tripped = {name for name, one in own_outputs_in(launches).items() if one.spoils_the_run and one.fails}
    return [one for one in findings if not (one.workload in tripped and one.outcome == "error")]


def obstacles_for(launches: ByCase) -> list[Finding]:
    """Status 0 says that nothing is wrong, which cannot be said of a workload that did not run."""
    launched = [each for each in launches.values() if each]
    if launched and all(is_unsupported(each) for each in launched):
        detail = f"nothing could be measured: {summarise(launched[0]).detail}"
        return [lone_finding("not-measured", launched[0], (), detail)]
    spoilt = [one for one in own_outputs_in(launches).values() if one.spoils_the_run]
    return [lone_finding("not-measured", launches[one.case], (), describe_own_output(one)) for one in spoilt]


def _never_launched(plan: Plan, launches: ByCase) -> list[Finding]:
    """Without a comparison, no inconclusive verdict says that the budget ran out before anything was known."""
    if plan.comparisons or any(launches.values()):
        return []
    case, release = plan.cases[0].id, plan.cases[0].environment.jax
    detail = "nothing could be measured: the budget ran out before a launch had ended"
    return [Finding("not-measured", case.workload, dict(case.params), "jax", release, release, case, detail=detail)]


def _lost_by_a_change(comparisons: Sequence[Comparison], launches: ByCase) -> list[Finding]:
    """The user's own cases that run on their baseline, and are unsupported on the other side."""
    lost = []
    carries_on = {(one.axis, one.baseline): bool(ran(launches[one.other])) for one in comparisons}  # by the last value
    for one in comparisons:
        baseline, other = launches[one.baseline], launches[one.other]
        if one.axis.question != "change" or one.other.family or not loses_support(baseline, other):
            continue
        summary = summarise(other)
        is_skipped = one.axis.skips_broken_values and carries_on[one.axis, one.baseline]
        if not is_skipped and not (summary.failure and summary.failure.is_a_skip):
            detail = f"{one.other.label} runs on {one.start} but not on {one.end}: {summary.detail}"
            lost.append(finding_of("not-measured", one, outcome="unsupported", detail=detail))
    return lost


def never_compared(comparisons: Sequence[Comparison], verdicts: Sequence[Verdict], launches: ByCase) -> list[Finding]:
    """A gate on commits or versions must not pass when not one benchmark could tell them apart."""
    for one in comparisons:
        own = (each for each in verdicts if (each.axis, each.name) == (one.axis.name, one.axis.parameter))
        if one.axis.skips_broken_values and all(each.state == "not-measured" for each in own):
            broken = [summarise(launches[side]).detail for side in one.sides if is_unsupported(launches[side])]
            reason = next(each.reason for each in verdicts if (each.baseline, each.case) == one.sides)
            detail = f"{one.start} and {one.end} could not be compared: {broken[0] if broken else reason}"
            return [finding_of("not-measured", one, detail=detail)]
    return []
