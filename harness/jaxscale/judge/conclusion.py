"""The one maker of a command's result: its findings, its status, and what it could have missed."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from jaxscale.common.figures import rounded
from jaxscale.judge import thresholds, validity
from jaxscale.judge.answers import compare_answers
from jaxscale.judge.compiled import sharding_of
from jaxscale.judge.findings import findings_for
from jaxscale.judge.obstacles import Verdicts, obstacles_for
from jaxscale.judge.own_output import own_outputs_in
from jaxscale.judge.summary import ByCase, by_case, leading, shown_ratios, summarise
from jaxscale.judge.verdicts import judge, rulings_out_of_time
from jaxscale.judge.warnings import budget_warnings, warnings_for
from jaxscale.model.cases import CaseId, Metric
from jaxscale.model.comparisons import Plan
from jaxscale.model.findings import Advice, Diagnosis, Finding, Kind
from jaxscale.model.results import CaseSummary, Missed, Result
from jaxscale.model.verdicts import Verdict

_FIELDS: dict[Metric, str] = {"run": "run_s", "first_call": "first_call_s", "memory": "memory", "value": "value"}


def conclude(
    plan: Plan,
    launches: ByCase,
    *,
    out_of_time: bool = False,
    fail_on: Sequence[Kind] = (),
    explained: Callable[[Finding], Finding] = lambda finding: finding,
    diagnoses: Sequence[Diagnosis] = (),
    advice: Advice | None = None,
    judged: Verdicts | None = None,
) -> Result:
    """`explained` adds what a study has learnt to each finding. `judged` are verdicts from the ledger."""
    if judged is None:
        rulings = (rulings_out_of_time if out_of_time else judge)(plan.comparisons, launches)
        judged = {ruling.comparison: ruling.verdicts for ruling in rulings}
    verdicts = [verdict for each in judged.values() for verdict in each]
    named = [*(case.id for case in plan.cases), *(side for one in plan.comparisons for side in one.sides)]
    cases = [case for case in dict.fromkeys(named) if not case.is_experiment]
    launches = by_case(launch for case in cases for launch in launches[case])
    findings = list(
        map(explained, without_self_inflicted(findings_for(cases, plan.comparisons, launches, verdicts), launches))
    )
    if advice:  # a history is told in its own order
        findings.sort(key=lambda finding: cases.index(finding.case))
    obstacles = obstacles_for(plan, launches, judged, findings)
    failing = _failing(findings, [] if obstacles else verdicts, fail_on)
    summaries = [summarise(launches[case.id], case.environment.label) for case in plan.cases if launches[case.id]]
    return Result(
        cases=_with_shardings(_following_ratios(summaries, verdicts), verdicts),
        findings=tuple(findings),
        warnings=(
            *plan.warnings,
            *warnings_for(launches, is_explained=bool(diagnoses)),
            *(budget_warnings(cases, launches) if out_of_time else ()),
        ),
        diagnoses=tuple(diagnoses),
        advice=advice,
        verdicts=tuple(verdicts),
        obstacles=tuple(obstacles),
        fail_on=tuple(fail_on),
        recompiling=tuple({case.workload: None for case, each in launches.items() if validity.mostly_recompiles(each)}),
        problems=(*failing, *obstacles),
        status=1 if failing else 2 if obstacles else 0,
        missed=_missed(judged, launches),
    )


def without_self_inflicted(findings: Sequence[Finding], launches: ByCase) -> list[Finding]:
    """An error that the first launch's files bring about is no fault of the release or the count."""
    tripped = {name for name, one in own_outputs_in(launches).items() if one.spoils_the_run and one.fails}
    return [one for one in findings if not (one.workload in tripped and one.outcome == "error")]


def _failing(findings: Sequence[Finding], verdicts: Sequence[Verdict], fail_on: Sequence[Kind]) -> list[Finding]:
    """The problems, and whatever else `fail_on` names. That includes open verdicts that have no finding."""
    failing = [finding for finding in findings if finding.is_problem or finding.kind in fail_on]
    reported = {(finding.case, finding.baseline, finding.metric) for finding in failing}
    open_ones = (one for one in verdicts if one.is_open and one.state in fail_on)
    return failing + [
        Finding.of_verdict(one) for one in open_ones if (one.case, one.baseline, one.metric) not in reported
    ]


def _following_ratios(summaries: Sequence[CaseSummary], verdicts: Sequence[Verdict]) -> list[CaseSummary]:
    """Set each compared figure to its baseline's times their ratio. Two medians would not give a paired ratio."""
    cases = {case.id: case for case in summaries}
    for metric, field in _FIELDS.items():
        ratios = shown_ratios(list(cases), [one for one in verdicts if one.metric == metric])
        for case, verdict in ((case, ratios[case]) for case in cases if case in ratios):
            if verdict.ratio and (before := getattr(cases[verdict.baseline], field)) and not verdict.at_least:
                figure = before * verdict.ratio
                cases[case] = replace(cases[case], **{field: round(figure) if metric == "memory" else rounded(figure)})
    return list(cases.values())


def _with_shardings(cases: Sequence[CaseSummary], verdicts: Sequence[Verdict]) -> tuple[CaseSummary, ...]:
    of_a_split: dict[CaseId, list[Verdict]] = defaultdict(list)
    for one in verdicts:
        if one.axis in one.case.split and one.case.devices > one.baseline.devices:
            of_a_split[one.case].append(one)
    return tuple(
        case if case.traffic is None else replace(case, sharding=sharding_of(of_a_split[case.id], case.traffic))
        for case in cases
    )


def _missed(verdicts: Verdicts, launches: ByCase) -> Missed:
    """What the verdicts on each comparison's first metric leave room for."""
    firsts = leading([verdict for each in verdicts.values() for verdict in each])
    unchanged = [one for one in firsts if one.state in ("same", "inconclusive")]
    # An open verdict rules out only what lies beyond its interval.
    bounds = [(one, max(one.excludes or 0, one.interval[1])) for one in unchanged if one.interval and not one.sizes]
    scalings = [(one, bound) for one, bound in bounds if one.excess and one.ratio]
    exponents = [
        max(one.fair_exponent + thresholds.GROWTH_OF_A_BLOWUP, 0 if one.state == "same" else one.exponent_interval[1])
        for one in unchanged
        if one.fair_exponent is not None and one.exponent_interval
    ]
    loops = [[one.loop.calls for one in launches[verdict.case] if one.loop] for verdict in unchanged]
    ran_on_both = [one for one, own in verdicts.items() if any(verdict.pairs for verdict in own)]
    answers = [
        compare_answers(one.axis, launches[one.baseline], launches[one.other])
        for one in ran_on_both
        if not one.other.is_compile_only and not one.other.family  # the suite checks its own
    ]
    return Missed(
        is_unbounded=any(not one.interval or one.at_least for one in unchanged),
        is_decided=bool(scalings) and all(one.is_decided for one, _ in scalings),
        ratio=max((max(bound, 1) for one, bound in bounds if not one.excess), default=None),
        scaling_ratio=max((bound for one, bound in scalings if not one.case.is_compile_only), default=None),
        excess=max((rounded(bound * (one.excess or 1) / (one.ratio or 1)) for one, bound in scalings), default=None),
        exponent=max(exponents, default=None),
        loop_calls=min((max(calls) for calls in loops if calls), default=None),
        answers=sum(not one.is_complete and not one.change for one in answers),
    )
