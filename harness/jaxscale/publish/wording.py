"""Verdicts and findings in plain words, the same in the terminal, in Markdown and on the page."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from jaxscale.axes import axis_of
from jaxscale.axes.counts import counts_of, describe_case
from jaxscale.common.figures import compiled_figure, counted, number, size_in_bytes
from jaxscale.model.compiled import Buffer, Collective
from jaxscale.model.findings import Advice, Finding
from jaxscale.model.reasons import State
from jaxscale.model.results import Missed, Result
from jaxscale.model.verdicts import Verdict
from jaxscale.publish.explanations import Line, explanation
from jaxscale.publish.faults import Fault, faults_in

_TITLES = {
    "blowup": "blow-up",
    "changed-answer": "changed answer",
    "not-measured": "not measured",
    "no-speedup": "no speedup",
    "does-not-fit": "does not fit",
    "changed-plan": "changed plan",
}
_WORDS = {"memory": ("more memory", "less memory"), "value": ("higher", "lower")}
_OF_A_DEVICE = {
    "flops": "flops on each device",
    "device_memory": "of memory on each device",
    "traffic": "of traffic for each device",
}
_MOST_VALUES = 4
_LARGEST_TELLING_EXCESS = 10
TELLING_FIRST: tuple[State, ...] = ("changed", "inconclusive", "not-measured", "same")


def title(finding: Finding) -> str:
    return _TITLES.get(finding.kind, finding.kind)


def sentence(finding: Finding) -> str:
    axis = axis_of(finding)
    subject, baseline = axis.phrases(finding)
    if finding.kind == "failure":
        fine = f"; fine {baseline}" if finding.baseline else ""
        return f"{subject}: {finding.outcome} in {finding.detail}{fine}"
    if finding.kind == "recovery":
        return f"{subject}: runs again, after {finding.outcome} {baseline} in {finding.detail}"
    if finding.kind == "changed-answer":
        return f"{subject}: the answer is not the one {baseline}: {finding.detail}"
    if finding.kind == "changed-plan":
        return f"{subject}, against its plan {baseline}: {finding.detail}; this says nothing of its time"
    if finding.metric and not finding.baseline:
        return f"{subject}: {size_in_bytes(finding.after or 0)} {_OF_A_DEVICE[finding.metric]}, {finding.detail}"
    if finding.kind == "not-measured":
        return f"{subject}: {finding.detail}"
    return f"{subject}: {_change(finding, baseline)}{axis.fairness(finding)}" + (
        f"; {finding.detail}" if finding.detail else ""
    )


def _change(finding: Finding, baseline: str) -> str:
    assert finding.ratio and finding.interval and finding.metric
    if finding.case.is_compile_only:
        old, new = (compiled_figure(finding.metric, figure) for figure in (finding.before, finding.after))
        return f"{'at least ' * finding.at_least}{new} {_OF_A_DEVICE[finding.metric]}, against {old} {baseline}"
    worse = finding.ratio >= 1
    ratio, (low, high) = finding.ratio, finding.interval
    if not worse:
        ratio, low, high = 1 / ratio, 1 / high, 1 / low
    words = _WORDS.get(finding.metric or "", ("slower", "faster"))
    opening = ("first call " if finding.metric == "first_call" else "") + ("at least " if finding.at_least else "")
    over = f" over {counted(finding.calls, 'calls')}" if finding.calls else ""
    return f"{opening}{number(ratio)}x {words[not worse]} than {baseline}{over} ({number(low)}-{number(high)}x)"


def also(others: Sequence[Finding], first: Finding) -> str:
    """The other counts and metrics at which one fault shows."""
    parts = []
    for one in others:
        where = " and ".join(counts_of(one.case)) if one.case != first.case else ""
        what = (one.metric or "").replace("_", " ") if one.metric != first.metric or one.metric == "flops" else ""
        what = what if one.kind == first.kind else f"{title(one)}: {what}".strip()
        size = f"{number(one.excess or one.ratio or 1)}x" if one.ratio else ""
        if one.case.is_compile_only and one.metric:
            size = compiled_figure(one.metric, one.after)
        parts.append(" ".join(filter(None, (what, size, where and f"at {where}"))) or "at 1 device and 1 rank")
    more = f" and {len(parts) - _MOST_VALUES} more" if len(parts) > _MOST_VALUES else ""
    return ", ".join(parts[:_MOST_VALUES]) + more


def details(fault: Fault, *, in_full: bool) -> list[Line]:
    """The lines under a fault's sentence. What its other findings add to them is a cause or a cure."""
    lines = [Line("also", also(fault.others, fault.finding))] if fault.others else []
    lines += explanation(fault.finding, in_full=in_full)
    for other in fault.others:
        known = {(line.label, line.text.partition("   ")[0].rpartition(" [")[2]) for line in lines}
        for line in explanation(other, in_full=in_full):
            is_new = (line.label, line.text.partition("   ")[0].rpartition(" [")[2]) not in known
            if line.label in ("cause", "cure", "suggestion") and is_new and other.causes:
                lines.append(line)
    return lines


def describe_buffer(one: Buffer) -> str:
    return f"{size_in_bytes(one.bytes)} in {one.what}, {one.array}" + (
        f", at {one.file}:{one.line}" if one.file else ""
    )


def describe_collective(one: Collective) -> str:
    times = {None: " in each trip of a loop of unknown length", 1: ""}.get(one.times, f", {one.times} times")
    return f"{one.kind} of {size_in_bytes(one.bytes)}{times}" + (f", at {one.file}:{one.line}" if one.file else "")


def growths(result: Result) -> list[str]:
    """A line for each comparison along a size, with the exponent of each metric."""
    parts = defaultdict(list)
    for one in result.verdicts:
        if one.exponent is not None and one.exponent_interval:
            low, high = one.exponent_interval
            figure = f"at least {one.exponent:.1f}" if one.at_least else f"{one.exponent:.1f} ({low:.1f} to {high:.1f})"
            parts[one.baseline, one.name, one.sizes[-1]].append(f"{one.metric.replace('_', ' ')} {figure}")
    return [
        f"{describe_case(first)} up to {last}, as a power of {name}: {', '.join(each)}"
        for (first, name, last), each in parts.items()
    ]


def open_questions(result: Result) -> list[tuple[str, str]]:
    """A labelled line for each reason why verdicts that have no finding of their own are not decided."""
    failing = {finding.case for finding in result.findings if finding.kind == "failure"}
    by_reason: dict[tuple[str, str], list[Verdict]] = defaultdict(list)
    for verdict in result.verdicts:
        if verdict.is_open and not verdict.suspect and verdict.case not in failing:
            by_reason[verdict.state.replace("-", " "), verdict.reason or ""].append(verdict)
    lines = []
    for (state, reason), verdicts in by_reason.items():
        subjects = list(dict.fromkeys(axis_of(one).phrases(Finding.of_verdict(one))[0] for one in verdicts))
        more = f" and {counted(len(subjects) - 1, 'others')}" if len(subjects) > 1 else ""
        metrics = ", ".join(dict.fromkeys(one.metric.replace("_", " ") for one in verdicts))
        lines.append((state, f"{subjects[0]}{more} ({metrics}): {reason}"))
    return lines


def conclusion(result: Result, *, in_full: bool = False) -> str:
    """The last line. Only `in_full` does it say what else could have been missed beside a problem."""
    parts = [_tally(result, in_full=in_full)]
    if changed := list(dict.fromkeys(one.workload for one in result.findings if one.kind == "changed-answer")):
        more = f" and {counted(len(changed) - 1, 'others')}" if len(changed) > 1 else ""
        parts.append(f"the answer of {changed[0]}{more} changed")
    cures = [cure for one in result.findings for cure in one.cures]
    if cures := cures + [cure for one in result.diagnoses for cure in one.cures]:
        parts.append(f"{counted(len({cure.setting for cure in cures}), 'cures')} proven")
    if result.missed.answers and not result.problems:
        parts.append(f"answers were not compared, or only in part, in {counted(result.missed.answers, 'comparisons')}")
    if result.recompiling and not result.diagnoses:
        parts.append(f"but {' and '.join(result.recompiling[:3])} spends most of its time recompiling")
    return "; ".join(parts)


def _largest_size(advice: Advice) -> str:
    answer = f"the largest {advice.name} that fits is {advice.largest}"
    if advice.largest_with_room == advice.largest:
        return answer
    surely = "none" if advice.largest_with_room is None else advice.largest_with_room
    return f"{answer} by its plan, and {surely} with room for what a real GPU can add"


def _tally(result: Result, *, in_full: bool) -> str:
    """It says "no findings" only if comparisons were made, and every one of them ended `same`."""
    by_comparison = defaultdict(set)
    for verdict in result.verdicts:
        if not verdict.follows_run:
            by_comparison[verdict.baseline, verdict.case].add(verdict.state)
    states = Counter(min(each, key=TELLING_FIRST.index) for each in by_comparison.values())
    problems = len(faults_in([one for one in result.problems if one not in result.obstacles]))
    opening = (
        counted(problems, "problems") if problems else "could not measure" if result.obstacles else "no problem shown"
    )
    if not by_comparison and result.diagnoses and not result.problems:
        has_a_cause = any(one.name != "core-sharing" for each in result.diagnoses for one in each.causes)
        if result.diagnoses[0].case.is_compile_only:
            return (
                "it compiles, and could do better" if has_a_cause else "it compiles, and no waste was found in its plan"
            )
        return "it runs, and could do better" if has_a_cause else "it runs, and no cause of slowness was found"
    if not by_comparison and result.problems:
        return opening
    if result.advice and result.advice.largest is not None:
        return _largest_size(result.advice)
    if not by_comparison and result.cases and all(one.memory_limit for one in result.cases):
        doubts = sum(one.kind == "inconclusive" for one in result.findings)
        return f"no plan is over its limit, but {doubts} may not fit" if doubts else "every plan fits"
    if not by_comparison:
        return f"{opening}; nothing was compared, which takes two values on an axis, as in --jax A,B or --ranks 1,3"
    compared = f"{counted(len(by_comparison), 'comparisons')} ({_values_compared(result.verdicts)})"
    if not result.findings and not result.obstacles and states.keys() == {"same"}:
        return f"no findings in {compared}{_could_be_missed(result.missed)}"
    tally = ", ".join(f"{states[state]} {state.replace('-', ' ')}" for state in TELLING_FIRST if states[state])
    partly = sum({"inconclusive", "changed"} <= each for each in by_comparison.values())
    tally += f" ({partly} of the changed partly inconclusive)" if partly else ""
    return f"{opening}; {compared}: {tally}{'' if problems and not in_full else _could_be_missed(result.missed)}"


def _values_compared(verdicts: Sequence[Verdict]) -> str:
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for verdict in verdicts:
        values[verdict.name or verdict.axis] |= dict.fromkeys(
            map(axis_of(verdict).brief, verdict.sizes or (verdict.from_, verdict.to))
        )
    listed = {name: list(each) if len(each) > 1 else [*each, *each] for name, each in values.items()}
    return "; ".join(
        f"{name} {', '.join(each if len(each) <= _MOST_VALUES else (each[0], '...', each[-1]))}"
        for name, each in listed.items()
    )


def _could_be_missed(missed: Missed) -> str:
    sizes = [f"a change of up to {number(missed.ratio)}x"] if missed.ratio else []
    if missed.excess:
        # A plan so small that the least reportable loss is many times its own size.
        is_tiny = missed.excess > _LARGEST_TELLING_EXCESS and not missed.scaling_ratio
        share = f"{number(missed.excess)}x the fair share"
        is_plain = not missed.scaling_ratio or number(missed.scaling_ratio) == number(missed.excess)
        named = f"up to {share}" if is_plain else f"up to {number(missed.scaling_ratio or 1)}x ({share})"
        sizes.append("a blow-up of under 3x or 32 kB" if is_tiny and missed.is_decided else named)
    if missed.exponent is not None:
        sizes.append(f"growth with a power of up to {missed.exponent:.2g}")
    if missed.loop_calls:
        sizes.append(f"a slow call rarer than 1 in {missed.loop_calls}")
    what = "a change of any size" if missed.is_unbounded else " or ".join(sizes)
    return f"; {what} could have been missed" if what else ""
