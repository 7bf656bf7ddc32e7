"""Verdicts and findings in plain words, the same in the terminal, in Markdown and on the page."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from jaxscale.axes import axis_of
from jaxscale.axes.counts import describe_case
from jaxscale.common.figures import compiled_figure, counted, number, seconds, size_in_bytes
from jaxscale.model.compiled import Collective
from jaxscale.model.findings import Cure, Diagnosis, Finding
from jaxscale.model.places import Place
from jaxscale.model.reasons import State
from jaxscale.model.results import Missed, Result
from jaxscale.model.verdicts import Verdict

_TITLES = {
    "blowup": "blow-up",
    "changed-answer": "changed answer",
    "not-measured": "not measured",
    "no-speedup": "no speedup",
}
_WORDS = {"memory": ("more memory", "less memory"), "value": ("higher", "lower")}
_OF_A_DEVICE = {
    "flops": "flops on each device",
    "device_memory": "of memory on each device",
    "traffic": "of traffic for each device",
}
_MOST_VALUES = 4
_MOST_PLACES = 4
_LEAST_SHARE = 0.08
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


def explanation(of: Finding | Diagnosis, *, lists_rejected: bool = True) -> list[tuple[str, str]]:
    whole = f"the {spent_by(of)}" if isinstance(of, Diagnosis) else "the change" if of.metric else ""
    timed = [place for place in of.where if place.op != "leak"]
    shown = [place for index, place in enumerate(timed[:_MOST_PLACES]) if not index or place.share >= _LEAST_SHARE]
    lines = [("where", describe_place(place, whole)) for place in shown]
    if isinstance(of, Diagnosis) and of.parts:
        parts = ", ".join(f"{name} {seconds(spent)}" for name, spent in of.parts.items() if spent)
        lines.insert(0, ("time", f"{seconds(sum(of.parts.values()))} in all: {parts}"))
    for cause in of.causes:
        at = f" at {cause.where.file}:{cause.where.line}" if cause.where else ""
        lines.append(("cause" if cause.confirmed else "suspected", f"{cause.evidence} [{cause.name}{at}]"))
    if of.ruled_out and not of.causes:
        lines.append(("cause", f"none fits; ruled out: {', '.join(of.ruled_out)}"))
    lines += [("cure", describe_cure(cure)) for cure in of.cures]
    if lists_rejected:
        lines += [("no cure", f"{cure.setting} ({cure.note})") for cure in of.tried]
    elif of.tried:
        lines.append(("no cure", f"{counted(len(of.tried), 'other settings')}, which --verbose lists"))
    return lines


def spent_by(diagnosis: Diagnosis) -> str:
    return "memory" if diagnosis.case.is_compile_only else "time"


def details(finding: Finding, *, lists_rejected: bool = True) -> list[tuple[str, str]]:
    """The labelled lines under a finding's sentence."""
    lines = [("package", finding.package_note)] if finding.package_note else []
    return (
        lines
        + explanation(finding, lists_rejected=lists_rejected)
        + ([("notes", finding.notes)] if finding.notes else [])
    )


def describe_place(place: Place, whole: str = "") -> str:
    amounts = [seconds(one) for one in (place.before_s, place.after_s) if one is not None]
    amounts += [size_in_bytes(one) for one in (place.before_bytes, place.after_bytes) if one is not None]
    text = f"{place.file}:{place.line} in {place.function}: {place.op}"
    text += f", {' -> '.join(amounts)}" if amounts and whole else ""
    text += f" ({place.share:.0%} of {whole})" if whole and (amounts or 0 < place.share < 1) else ""
    return f"{text}; coarse: {place.coarse}" if place.coarse else text


def describe_collective(one: Collective) -> str:
    times = {None: " in each trip of a loop of unknown length", 1: ""}.get(one.times, f", {one.times} times")
    return f"{one.kind} of {size_in_bytes(one.bytes)}{times}" + (f", at {one.file}:{one.line}" if one.file else "")


def describe_cure(cure: Cure) -> str:
    timed = f"{seconds(cure.before_s)} -> {seconds(cure.after_s)}" if cure.before_s and cure.after_s else None
    baseline = f"on the baseline: {number(cure.baseline_ratio)}x" if cure.baseline_ratio else None
    if cure.baseline_interval:
        baseline = f"{baseline} ({'-'.join(map(number, cure.baseline_interval))}x)"
    return f"{cure.setting}   rerun: {'; '.join(part for part in (timed, cure.note, baseline) if part)}"


def in_reading_order(findings: Sequence[Finding]) -> list[Finding]:
    """A wrong or changed answer comes before everything else."""
    return sorted(findings, key=lambda finding: not finding.is_about_the_answer)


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


def conclusion(result: Result) -> str:
    """The last line."""
    parts = [_tally(result)]
    if changed := list(dict.fromkeys(one.workload for one in result.findings if one.kind == "changed-answer")):
        more = f" and {counted(len(changed) - 1, 'others')}" if len(changed) > 1 else ""
        parts.append(f"the answer of {changed[0]}{more} changed")
    if result.missed.answers:
        parts.append(f"answers were not compared, or only in part, in {counted(result.missed.answers, 'comparisons')}")
    if result.recompiling:
        parts.append(f"but {' and '.join(result.recompiling[:3])} spends most of its time recompiling")
    return "; ".join(parts)


def _tally(result: Result) -> str:
    """It says "no findings" only if comparisons were made, and every one of them ended `same`."""
    by_comparison = defaultdict(set)
    for verdict in result.verdicts:
        if not verdict.follows_run:
            by_comparison[verdict.baseline, verdict.case].add(verdict.state)
    states = Counter(min(each, key=TELLING_FIRST.index) for each in by_comparison.values())
    problems = len(result.problems) - len(result.obstacles)
    opening = (
        counted(problems, "problems") if problems else "could not measure" if result.obstacles else "no problem shown"
    )
    if not by_comparison:
        return f"{opening}; nothing was compared, which takes two values on an axis, as in --jax A,B or --ranks 1,3"
    compared = f"{counted(len(by_comparison), 'comparisons')} ({_values_compared(result.verdicts)})"
    if not result.findings and not result.obstacles and states.keys() == {"same"}:
        return f"no findings in {compared}{_could_be_missed(result.missed)}"
    tally = ", ".join(f"{states[state]} {state.replace('-', ' ')}" for state in TELLING_FIRST if states[state])
    partly = sum({"inconclusive", "changed"} <= each for each in by_comparison.values())
    tally += f" ({partly} of the changed partly inconclusive)" if partly else ""
    return f"{opening}; {compared}: {tally}{_could_be_missed(result.missed)}"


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
        share = f"{number(missed.excess)}x the fair share"
        is_plain = not missed.scaling_ratio or number(missed.scaling_ratio) == number(missed.excess)
        sizes.append(f"up to {share}" if is_plain else f"up to {number(missed.scaling_ratio or 1)}x ({share})")
    if missed.exponent is not None:
        sizes.append(f"growth with a power of up to {missed.exponent:.2g}")
    if missed.loop_calls:
        sizes.append(f"a slow call rarer than 1 in {missed.loop_calls}")
    what = "a change of any size" if missed.is_unbounded else " or ".join(sizes)
    return f"; {what} could have been missed" if what else ""
