"""What keeps a command from answering its question. Status 0 says that nothing is wrong, which takes evidence."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from jaxscale.common.figures import counted
from jaxscale.judge.findings import finding_of, lone_finding, loses_support
from jaxscale.judge.own_output import describe_own_output, own_outputs_in
from jaxscale.judge.pairs import ran
from jaxscale.judge.summary import ByCase, is_unsupported, summarise
from jaxscale.model.cases import CaseId
from jaxscale.model.comparisons import Comparison, Plan
from jaxscale.model.findings import Finding
from jaxscale.model.reasons import Reason
from jaxscale.model.verdicts import Verdict

# Any one metric with such a reason leaves its comparison without evidence.
_NO_EVIDENCE = (Reason.NO_WORK, Reason.UNUSED, Reason.NOT_AS_ASKED, Reason.FOREIGN)
# The benchmark is not of a kind that has a ratio here, which costs only itself.
_ONLY_COUNTED = (Reason.NOT_JUDGED, Reason.NOT_POSITIVE)

Verdicts = Mapping[Comparison, Sequence[Verdict]]


def obstacles_for(plan: Plan, launches: ByCase, verdicts: Verdicts, findings: Sequence[Finding]) -> list[Finding]:
    found = _of_the_launches(plan, launches) or [
        *_never_compiled(plan, launches),
        *_lost_by_a_change(plan, launches),
        *_without_evidence(verdicts, launches),
    ]
    has_an_answer = any(one.is_problem or one.kind == "recovery" for one in findings)
    return found or ([] if has_an_answer else list(_axes_never_compared(verdicts, launches)))


def _of_the_launches(plan: Plan, launches: ByCase) -> list[Finding]:
    launched = [each for each in launches.values() if each]
    if not launched and plan.cases:
        case, release = plan.cases[0].id, plan.cases[0].environment.jax
        detail = "nothing could be measured: the budget ran out before a launch had ended"
        return [Finding("not-measured", case.workload, dict(case.params), "jax", release, release, case, detail=detail)]
    if launched and all(is_unsupported(each) for each in launched):
        detail = f"nothing could be measured: {summarise(launched[0]).detail}"
        return [lone_finding("not-measured", launched[0], (), detail)]
    spoilt = [one for one in own_outputs_in(launches).values() if one.spoils_the_run]
    return [lone_finding("not-measured", launches[one.case], (), describe_own_output(one)) for one in spoilt]


def _never_compiled(plan: Plan, launches: ByCase) -> Iterator[Finding]:
    """A GPU's plan that could not be made says nothing of whether it fits, nor does one without its memory."""
    for case in (one.id for one in plan.cases if launches[one.id] and not one.workload.family):
        summary = summarise(launches[case])
        if (
            case.compiled_for
            and summary.outcome == "unsupported"
            and not (summary.failure and summary.failure.is_a_skip)
        ):
            yield lone_finding("not-measured", launches[case], (), f"{case.label}: {summary.detail}")
            return
        if summary.memory_limit and summary.device_memory is None:
            yield lone_finding(
                "not-measured", launches[case], (), f"jax {summary.jax} gives no memory to hold to a limit"
            )
            return


def _lost_by_a_change(plan: Plan, launches: ByCase) -> Iterator[Finding]:
    """The user's own cases that run on their baseline, and are unsupported on the other side."""
    carries_on = {(one.axis, one.baseline): bool(ran(launches[one.other])) for one in plan.comparisons}  # by the last
    for one in plan.comparisons:
        baseline, other = launches[one.baseline], launches[one.other]
        if one.axis.question != "change" or one.other.family or not loses_support(baseline, other):
            continue
        summary = summarise(other)
        is_skipped = one.axis.skips_broken_values and carries_on[one.axis, one.baseline]
        if not is_skipped and not (summary.failure and summary.failure.is_a_skip):
            detail = f"{one.other.label} runs on {one.start} but not on {one.end}: {summary.detail}"
            yield finding_of("not-measured", one, outcome="unsupported", detail=detail)


def _without_evidence(verdicts: Verdicts, launches: ByCase) -> Iterator[Finding]:
    """One for each reason. A side that fails or is unsupported is told of elsewhere."""

    def is_told(case: CaseId) -> bool:
        return is_unsupported(launches[case]) or any(launch.failed for launch in launches[case])

    by_reason = defaultdict(list)
    for comparison, own in verdicts.items():
        lacking = [one for one in own if one.code in _NO_EVIDENCE]
        if not _has_evidence(own):
            lacking += [one for one in own if one.code not in _ONLY_COUNTED]
        if lacking and not any(one.is_worse for one in own) and not any(map(is_told, comparison.cases)):
            by_reason[lacking[0].reason].append(comparison)
    for reason, (first, *others) in by_reason.items():
        more = f" (and {counted(len(others), 'other comparisons')})" if others else ""
        detail = f"{first.other.label} could not be compared between {first.start} and {first.end}{more}: {reason}"
        yield finding_of("not-measured", first, detail=detail)


def _axes_never_compared(verdicts: Verdicts, launches: ByCase) -> Iterator[Finding]:
    """A gate must not pass when not one benchmark could tell the values of an axis apart."""
    by_axis = defaultdict(list)
    for comparison in verdicts:
        by_axis[comparison.axis].append(comparison)
    for comparisons in by_axis.values():
        own, first = [verdict for one in comparisons for verdict in verdicts[one]], comparisons[0]
        if own and not _has_evidence(own) and not any(one.code is Reason.NOT_POSITIVE for one in own):
            broken = [summarise(launches[side]).detail for side in first.sides if is_unsupported(launches[side])]
            detail = f"{first.start} and {first.end} could not be compared: {broken[0] if broken else own[0].reason}"
            yield finding_of("not-measured", first, detail=detail)


def _has_evidence(verdicts: Sequence[Verdict]) -> bool:
    return any(one.state != "not-measured" for one in verdicts)
