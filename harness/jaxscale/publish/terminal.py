"""Print a result: the tables of its cases, its findings, and last its conclusion."""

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
from jaxscale.publish.tables import tables_of

_STACK_LINES = 14
_OUTPUT_LINES = 5


def show(result: Result) -> None:
    for table in tables_of(result):
        progress.show(f"{table}\n")
    show_findings(result)
    show_conclusion(result)


def tell(finding: Finding) -> None:
    """Show a finding as progress, while the work goes on."""
    progress.say(f"so far: {wording.title(finding)}  {wording.sentence(finding)}")
    for label, text in wording.details(finding, lists_rejected=False):
        progress.say(f"  {label:<5}  {text}")


def show_findings(result: Result) -> None:
    reasons = defaultdict(list)
    for case in result.cases:
        if case.outcome == "unsupported":
            environment = case.id.environment_title if case.id.recipe else case.environment
            name = case.id.label if case.failure and case.failure.is_a_skip else case.workload
            reasons[" with ".join((environment, *case.id.sources.values())), case.detail].append(name)
    for (environment, reason), workloads in reasons.items():
        _line("unsupported", f"{', '.join(dict.fromkeys(workloads))} on {environment}: {reason}")
    for case in result.cases if len({one.workload for one in result.cases}) == 1 and not result.advice else ():
        if case.collectives:
            subject = f"{describe_case(case.id)} on {case.id.environment_title}"
            _line("traffic", subject, *map(wording.describe_collective, case.collectives))
    for text in wording.growths(result):
        _line("growth", text)
    for finding in wording.in_reading_order(result.findings):
        _line(wording.title(finding), wording.sentence(finding), is_alarming=finding.is_problem)
        for label, *lines in [
            *_failure_lines(finding, result.cases),
            *wording.details(finding, lists_rejected=progress.is_verbose()),
        ]:
            _line(f"  {label:<5}", *lines)
        _show_traces(finding.traces)
        if finding.command:
            _line("  next ", finding.command)
    for diagnosis in result.diagnoses:
        _line("note", f"{describe_case(diagnosis.case)} has no finding; where its {wording.spent_by(diagnosis)} goes:")
        for label, text in wording.explanation(diagnosis, lists_rejected=progress.is_verbose()):
            _line(f"  {label:<5}", text)
        _show_traces(diagnosis.traces)
    for state, text in wording.open_questions(result):
        _line(state, text)
    if result.advice:
        _show_advice(result.advice, result.cases)
    for warning in result.warnings:
        warn(warning)


def show_conclusion(result: Result) -> None:
    progress.show(wording.conclusion(result))
    for obstacle in result.obstacles:
        progress.say(f"jaxscale: {obstacle.detail}")


def _show_traces(traces: Sequence[str]) -> None:
    if traces:
        _line("  trace", f"for Perfetto: {', and of the baseline '.join(traces)}")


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
    for ranks, stack in by_ranks(failure.stacks):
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
