"""Print a result: its findings, the tables of its cases, and last its conclusion."""

import os
import sys
from collections import defaultdict
from collections.abc import Sequence

import typer

from jaxscale.axes import searched_axis
from jaxscale.axes.counts import describe_case
from jaxscale.common import progress
from jaxscale.common.figures import by_ranks
from jaxscale.common.progress import one_line, printable_lines, warn
from jaxscale.model.findings import Advice, Finding
from jaxscale.model.results import CaseSummary, Result
from jaxscale.publish import wording
from jaxscale.publish.explanations import Line, changed_lines, explanation, verdict_on
from jaxscale.publish.faults import faults_in
from jaxscale.publish.tables import tables_of

_MOST_LISTED = 3
_STACK_LINES = 14
_OUTPUT_LINES = 5


def show(result: Result) -> None:
    if _show_the_answer(result):
        progress.show("")
    is_in_full = progress.is_verbose() or not result.verdicts or bool(result.advice)
    # By itself, a case that has been explained has its time in its explanation.
    for table in () if result.diagnoses and not result.verdicts else tables_of(result, in_full=is_in_full):
        progress.show(f"{table}\n")
    _show_the_rest(result)
    show_conclusion(result)


def tell(finding: Finding) -> None:
    """Show a finding as progress, while the work goes on."""
    if not finding.where and not finding.causes:
        progress.say(f"so far: {wording.title(finding)}  {wording.sentence(finding)}")
    for line in explanation(finding, in_full=False):
        if line.label in ("package", "cause", "cure"):
            progress.say(f"so far: {line.label}  {line.text}")


def show_findings(result: Result) -> None:
    _show_the_answer(result)
    _show_the_rest(result)


def _show_the_answer(result: Result) -> bool:
    """Whether there was anything to say."""
    in_full = progress.is_verbose()
    for fault in faults_in(result.findings):
        finding = fault.finding
        _line(wording.title(finding), wording.sentence(finding), is_alarming=finding.is_problem)
        for label, *lines in _failure_lines(finding, result.cases):
            _line(f"  {label:<5}", *lines)
        _show_details(wording.details(fault, in_full=in_full), finding.traces)
        if finding.metric == "device_memory" and finding.is_problem and not finding.causes:
            _show_buffers("  holds", [case for case in result.cases if case.id == finding.case])
        if finding.command:
            _line("  next ", finding.command)
    for diagnosis in result.diagnoses:
        word, sentence = verdict_on(diagnosis)
        _line(word, f"{describe_case(diagnosis.case)}: {sentence}")
        _show_details(explanation(diagnosis, in_full=in_full), diagnosis.traces)
    if result.advice and result.advice.largest is not None:
        _line("largest", f"{result.advice.name}={result.advice.largest}")
        for value, reason in result.advice.skipped.items():
            _line("skipped", f"{result.advice.name}={value}: {reason}, so a larger one may fit")
    elif result.advice:
        _show_advice(result.advice, result.cases)
    return bool(result.findings or result.diagnoses or result.advice)


def _show_details(lines: Sequence[Line], traces: Sequence[str]) -> None:
    for label, text, patch in lines:
        _line(f"  {label:<5}", text, *changed_lines(patch))
    if traces and progress.is_verbose():
        _line("  trace", f"for Perfetto: {', and of the baseline '.join(traces)}")


def _show_the_rest(result: Result) -> None:
    reasons = defaultdict(list)
    for case in result.cases:
        if case.outcome == "unsupported":
            environment = case.id.environment_title if case.id.recipe else case.environment
            name = case.id.label if case.failure and case.failure.is_a_skip else case.workload
            reasons[" with ".join((environment, *case.id.sources.values())), case.detail].append(name)
    for (environment, reason), workloads in reasons.items():
        _line("unsupported", f"{', '.join(dict.fromkeys(workloads))} on {environment}: {reason}")
    if len({one.workload for one in result.cases}) == 1 and not result.advice:
        _show_traffic([case for case in result.cases if case.collectives])
    if len(result.cases) == 1 or progress.is_verbose():
        _show_buffers("holds", [] if result.problems and not progress.is_verbose() else result.cases)
    for text in wording.growths(result):
        _line("growth", text)
    for state, text in wording.open_questions(result):
        _line(state, text)
    for warning in result.warnings:
        warn(warning)


def _show_buffers(label: str, cases: Sequence[CaseSummary]) -> None:
    for case in (one for one in cases if one.buffers):
        _line(label, *map(wording.describe_buffer, case.buffers[: None if progress.is_verbose() else _MOST_LISTED]))


def _show_traffic(cases: Sequence[CaseSummary]) -> None:
    """The largest collectives of the last case, or with --verbose all of each."""
    most = None if progress.is_verbose() else _MOST_LISTED
    for case in cases[-1:] if most else cases:
        lines = list(map(wording.describe_collective, case.collectives[:most]))
        if left := len(case.collectives) - len(lines):
            lines.append(f"and {left} smaller, which --verbose lists")
        _line("traffic", f"{describe_case(case.id)} on {case.id.environment_title}", *lines)


def show_conclusion(result: Result) -> None:
    progress.show(wording.conclusion(result))
    for obstacle in result.obstacles:
        progress.say(f"jaxscale: {obstacle.detail}")


def _show_advice(advice: Advice, cases: Sequence[CaseSummary]) -> None:
    axis = searched_axis(advice)
    for release, reason in advice.skipped.items():
        if not any(axis.stored(case.id) == release for case in cases):
            _line("skipped", f"{axis.brief(release)}: {reason}")
    _line(f"newest good {axis.noun}", axis.brief(advice.newest_good or "none"))
    if advice.requirement:
        _line("requirement", advice.requirement)
    for pin in advice.pins:
        _line(
            "requirement",
            f"{pin}  # this package carries a step, so holding {advice.name or 'JAX'} alone is not enough",
        )


def _failure_lines(finding: Finding, cases: Sequence[CaseSummary]) -> list[tuple[str, ...]]:
    """Each is a label with one line or more."""
    failure = next((case.failure for case in cases if case.id == finding.case), None)
    if finding.kind != "failure" or not failure:
        return []
    entries: list[tuple[str, ...]] = [("waits", f"{some} at {at}") for some, at in by_ranks(failure.waits_at)]
    has_its_line = any(cause.confirmed and cause.where for cause in finding.causes)
    for ranks, stack in by_ranks(failure.stacks) if progress.is_verbose() or not has_its_line else ():
        shown = printable_lines(stack)
        if not finding.causes:  # explain shows them whole
            shown = shown[-_STACK_LINES:] if stack.startswith("Traceback") else shown[:_STACK_LINES]
        entries.append(("stack", ranks, *shown))
    if failure.output:
        entries.append(("said", *printable_lines(failure.output)[-_OUTPUT_LINES:]))
    return entries


def _line(label: str, *lines: str, is_alarming: bool = False) -> None:
    indent = "\n" + " " * (len(label) + 2)
    shown = typer.style(label, fg="red" if is_alarming else None, bold=True) if _has_colours() else label
    progress.show(f"{shown}  {indent.join(map(one_line, lines))}")


def _has_colours() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
