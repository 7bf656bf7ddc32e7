"""The result of a run: its verdicts, its findings, and whatever kept it from measuring."""

from collections.abc import Sequence

from jaxscale.judge import validity
from jaxscale.judge.findings import finding_of, findings_for, lone_finding, loses_support
from jaxscale.judge.summary import ByCase, is_unsupported, summarise
from jaxscale.judge.verdicts import verdicts_for, verdicts_out_of_time
from jaxscale.judge.warnings import BUDGET_WARNING, describe_own_output, warnings_for
from jaxscale.model.comparisons import Comparison, Plan
from jaxscale.model.findings import Finding
from jaxscale.model.results import Result


def result_of(plan: Plan, launches: ByCase, *, out_of_time: bool = False) -> Result:
    verdicts = (verdicts_out_of_time if out_of_time else verdicts_for)(plan.comparisons, launches)
    findings = findings_for([case.id for case in plan.cases], plan.comparisons, launches, verdicts)
    return Result(
        cases=tuple(summarise(launches[case.id], case.environment.label) for case in plan.cases if launches[case.id]),
        findings=tuple(without_self_inflicted(findings, launches)),
        warnings=(*warnings_for(launches), *[BUDGET_WARNING] * out_of_time),
        verdicts=tuple(verdicts),
        obstacles=(
            *obstacles_for(launches),
            *_lost_by_a_change(plan.comparisons, launches),
            *_never_launched(plan, launches),
        ),
    )


def without_self_inflicted(findings: Sequence[Finding], launches: ByCase) -> list[Finding]:
    """An error that the first launch's files bring about is no fault of the release or the count."""
    tripped = {name for name, one in validity.own_outputs(launches).items() if one.spoils_the_run and one.fails}
    return [one for one in findings if not (one.workload in tripped and one.outcome == "error")]


def obstacles_for(launches: ByCase) -> list[Finding]:
    """Status 0 says that nothing is wrong, which cannot be said of a workload that did not run."""
    launched = [each for each in launches.values() if each]
    if launched and all(is_unsupported(each) for each in launched):
        detail = f"nothing could be measured: {summarise(launched[0]).detail}"
        return [lone_finding("not-measured", launched[0], (), detail)]
    spoilt = [one for one in validity.own_outputs(launches).values() if one.spoils_the_run]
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
    for one in comparisons:
        baseline, other = launches[one.baseline], launches[one.other]
        if one.axis.question == "change" and not one.other.family and loses_support(baseline, other):
            detail = f"{one.other.label} runs on {one.start} but not on {one.end}: {summarise(other).detail}"
            lost.append(finding_of("not-measured", one, outcome="unsupported", detail=detail))
    return lost
