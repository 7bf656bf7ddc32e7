"""The one gate: what a comparison must prove before its figures count."""

from collections.abc import Sequence

from jaxscale.judge import loops, validity
from jaxscale.judge.allowance import judged_metrics
from jaxscale.judge.own_output import OwnOutput
from jaxscale.judge.pairs import pairs_apart, pairs_of, ran, timed, why_incomparable
from jaxscale.judge.summary import ByCase, summarise
from jaxscale.model.cases import CaseId, Metric
from jaxscale.model.comparisons import Comparison
from jaxscale.model.launches import Launch
from jaxscale.model.reasons import Reason, Why

# A change that shows in spite of these is real. Every other refusal leaves nothing to estimate.
BARS_ONLY_SAME = frozenset(
    (
        Reason.UNUSED,
        Reason.NOT_AS_ASKED,
        Reason.FOREIGN,
        Reason.REPLACED,
        Reason.OWN_OUTPUT,
        Reason.CACHED,
        Reason.SPINNING,
        Reason.KEEPS_GROWING,
        Reason.LEAVES_CHILDREN,
    )
)
WAITS_FOR_LAUNCHES = frozenset((Reason.NEVER_LAUNCHED, Reason.DID_NOT_RUN, Reason.NEVER_PAIRED))


def admit(
    comparison: Comparison, metric: Metric, launches: ByCase, own_output: OwnOutput | None, *, alternated: bool
) -> Why | None:
    """None if the sides can be compared, did work, and each had its own value. Else, what is not proven."""
    baseline, other = (launches.get(side, []) for side in comparison.sides)
    is_a_rate_along_a_size = comparison.ladder and validity.tracks_a_rate(other)
    if metric not in judged_metrics(comparison) or is_a_rate_along_a_size:
        return Reason.NOT_JUDGED(metric=metric, axis=comparison.axis.parameter or comparison.axis.name)
    if why := _why_unpaired(comparison, launches, alternated):
        return why
    if validity.does_no_work(baseline, metric) and validity.does_no_work(other, metric):
        return Reason.NO_WORK()
    everyone = [launch for case in comparison.cases for launch in launches.get(case, [])]
    leaving = [any(launch.leaves_children for launch in side) for side in (baseline, other)]
    if any(leaving) and not all(leaving):
        return Reason.ONE_LEAVES_CHILDREN(value=comparison.start if leaving[0] else comparison.end)
    if why := _why_not_as_asked(comparison, everyone):
        return why
    if all(leaving):
        return Reason.LEAVES_CHILDREN()
    if own_output and metric in own_output.metrics:
        return Reason.OWN_OUTPUT()
    if metric == "first_call" and validity.uses_compilation_cache(everyone):
        return Reason.CACHED()
    # Two releases may be compared at a count that spins by itself: that is then how the job runs.
    if metric == "run" and validity.is_spinning(baseline, under_load_only=comparison.axis.question != "scaling"):
        return Reason.SPINNING()
    if comparison.axis.question == "change" and loops.grows(other, metric) and not _ever_grows(baseline, metric):
        return Reason.KEEPS_GROWING()
    return None


def _ever_grows(launches: Sequence[Launch], metric: Metric) -> bool:
    return any(one.loop and metric in one.loop.grows for one in launches)


def _why_unpaired(comparison: Comparison, launches: ByCase, alternated: bool) -> Why | None:
    needed: list[tuple[str, CaseId]] = [(comparison.end, comparison.other), (comparison.start, comparison.baseline)]
    baseline, other = (launches.get(side, []) for side in comparison.sides)
    is_exact = comparison.other.is_compile_only
    if comparison.ladder and not is_exact:
        return None  # its largest sizes may be out of reach, so the estimator chooses among them
    if comparison.ladder:
        needed = [(rung.typed, rung.case) for rung in comparison.ladder if rung.is_asked]
    pairs = (pairs_of if alternated and not is_exact else pairs_apart)(baseline, other)
    for value, case in needed:
        if not (side := launches.get(case, [])):
            return Reason.NEVER_LAUNCHED(value=value)
        if not ran(side) and not (pairs and timed(side)):
            summary = summarise(side)
            is_a_skip = summary.failure and summary.failure.is_a_skip
            return Reason.DID_NOT_RUN(value=value, outcome=summary.detail if is_a_skip else summary.outcome)
    return why_incomparable(*pairs[0]) if pairs else Reason.NEVER_PAIRED()


def _why_not_as_asked(comparison: Comparison, launches: Sequence[Launch]) -> Why | None:
    """An experiment may swap the very package that the axis names."""
    axis = comparison.axis
    launches = [one for one in ran(launches) if not one.case.is_experiment]
    for launch in launches if len({one.case.commit for one in launches}) > 1 else ():
        if launch.context.foreign:
            value = comparison.start if launch.case == comparison.baseline else comparison.end
            return Reason.FOREIGN(value=value, file=launch.context.foreign[0])
    for launch in launches:
        asked, observed = axis.stored(launch.case), axis.observed(launch)
        if observed is None:
            return Reason.UNUSED(how=axis.if_unused)
        if observed != asked:
            return Reason.NOT_AS_ASKED(axis=axis.parameter or axis.name, observed=observed, asked=asked)
    replaced = {one.case.commit: set(one.context.replaced) for one in launches}
    if len(replaced) > 1 and (files := set.union(*replaced.values())):
        return Reason.REPLACED(file=min(files))
    return None
