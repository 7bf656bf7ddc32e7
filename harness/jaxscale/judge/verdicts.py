"""The verdicts on a comparison: the gate, then the estimator for its kind, and whether it needs more launches."""

from collections.abc import Iterable

from jaxscale.judge import compiled, growth, paired, thresholds
from jaxscale.judge.admission import BARS_ONLY_SAME, WAITS_FOR_LAUNCHES, admit
from jaxscale.judge.allowance import judged_metrics
from jaxscale.judge.own_output import OwnOutput, own_outputs_in
from jaxscale.judge.rulings import Estimate, Ruling, verdict_on
from jaxscale.judge.summary import ByCase, is_final, is_settled
from jaxscale.model.cases import CaseId, Metric
from jaxscale.model.comparisons import Comparison
from jaxscale.model.reasons import Reason, Why
from jaxscale.model.verdicts import Verdict


def judge(comparisons: Iterable[Comparison], launches: ByCase, *, alternated: bool = True) -> list[Ruling]:
    """Rule on each comparison. Launches that were not `alternated` come from a separate run for each side."""
    own_outputs = own_outputs_in(launches)
    return [_ruling(one, launches, own_outputs.get(one.other.workload), alternated) for one in comparisons]


def verdicts_for(comparisons: Iterable[Comparison], launches: ByCase, *, alternated: bool = True) -> list[Verdict]:
    return [verdict for ruling in judge(comparisons, launches, alternated=alternated) for verdict in ruling.verdicts]


def rulings_out_of_time(comparisons: Iterable[Comparison], launches: ByCase) -> list[Ruling]:
    """The rulings once a budget has run out, which is then the reason for whatever more launches might decide."""

    def cut_off(verdict: Verdict) -> Verdict:
        if not verdict.pairs:
            return verdict.because(Reason.NO_PAIR_IN_BUDGET())
        is_open = verdict.state == "inconclusive"
        return verdict.because(Reason.OUT_OF_TIME(), suspect=verdict.suspect) if is_open else verdict

    rulings = judge(comparisons, launches)
    return [one._replace(verdicts=list(map(cut_off, one.verdicts))) if one.wanted else one for one in rulings]


def _ruling(comparison: Comparison, launches: ByCase, own_output: OwnOutput | None, alternated: bool) -> Ruling:
    metrics = judged_metrics(comparison) or comparison.metrics
    refusals = {metric: admit(comparison, metric, launches, own_output, alternated=alternated) for metric in metrics}
    admitted = [metric for metric, why in refusals.items() if not why or why.code in BARS_ONLY_SAME]
    estimated = _estimates(comparison, admitted, launches, alternated) if admitted else {}
    known = [launch for case in comparison.cases[::-1] for launch in launches.get(case, [])]
    estimates = []
    for metric, why in refusals.items():
        if metric in estimated:
            estimates.append(_barred_from_same(estimated[metric], why) if why else estimated[metric])
        elif why and metric not in admitted:
            verdict = verdict_on(comparison, metric, known, alternated=alternated).because(why)
            estimates.append(Estimate(verdict, is_pending=why.code in WAITS_FOR_LAUNCHES))
    wanted = _worth_launching(comparison, launches) if any(one.is_pending for one in estimates) else ()
    return Ruling(comparison, [one.verdict for one in estimates], wanted)


def _estimates(
    comparison: Comparison, metrics: list[Metric], launches: ByCase, alternated: bool
) -> dict[Metric, Estimate]:
    if comparison.other.is_compile_only:
        return compiled.estimates(comparison, metrics, launches)
    if comparison.ladder:
        return growth.estimates(comparison, metrics, launches)
    return paired.estimates(comparison, metrics, launches, alternated=alternated)


def _barred_from_same(estimate: Estimate, why: Why) -> Estimate:
    """A change stands, and so does a sign of one that further launches may confirm. Anything else is refused."""
    verdict, is_pending = estimate
    if verdict.state == "changed":
        return estimate
    may_change = is_pending and (verdict.suspect or verdict.pairs < thresholds.PAIRS_FOR_SAME)
    return Estimate(verdict.because(why, suspect=why.code.state == "inconclusive"), may_change)


def _worth_launching(comparison: Comparison, launches: ByCase) -> tuple[CaseId, ...]:
    if comparison.other.is_compile_only:
        return tuple(case for case in comparison.cases if not is_final(launches.get(case, [])))
    if comparison.ladder:
        return growth.cases_within_reach(comparison, launches)
    return () if any(is_settled(launches.get(side, [])) for side in comparison.sides) else comparison.sides
