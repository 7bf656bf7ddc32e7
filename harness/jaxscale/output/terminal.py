"""Print a result: a table of its cases, then its findings."""

import sys
from collections import defaultdict
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from jaxscale.common.progress import printable, warn
from jaxscale.model.cases import COUNT_AXES
from jaxscale.model.findings import Advice, CaseSummary, Finding, Result
from jaxscale.output import wording

_STACK_LINES = 14


def console() -> Console:
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200)


def show(result: Result) -> None:
    if result.advice:
        _show_bisection(result, result.advice)
        return
    by_family = defaultdict(list)
    for case in result.cases:
        by_family[case.id.family].append(case)
    for cases in by_family.values():
        console().print(_by_count(cases) if cases[0].id.family else _in_full(cases))
    show_findings(result)


def _show_bisection(result: Result, advice: Advice) -> None:
    series = defaultdict(list)
    for case in result.cases:
        series[wording.describe_case(case.id)].append(case)
    for title, cases in series.items():
        table, slowest = (
            _table(printable(title), "first call", "run", "", "step"),
            max(case.run_s or 0 for case in cases),
        )
        table.columns[3].justify = table.columns[4].justify = "left"
        for case in cases:
            steps = [wording.brief(finding) for finding in result.findings if finding.case == case.id]
            bar = "#" * round(1 + 23 * case.run_s / slowest) if case.run_s and not case.failures else _outcome(case)
            table.add_row(
                *map(
                    Text,
                    (case.environment, _time(case, case.first_call_s), _time(case, case.run_s), bar, "; ".join(steps)),
                )
            )
        console().print(table)
    show_findings(result)
    for release, reason in advice.skipped.items():
        if not any(case.environment == release for case in result.cases):
            _line(console(), "skipped", f"{release}: {reason}")
    _line(console(), "newest good release", advice.newest_good or "none")
    if advice.requirement:
        _line(console(), "requirement", advice.requirement)
    for pin in advice.pins:
        _line(console(), "requirement", f"{pin}  # this package carries a step, so holding JAX alone is not enough")


def show_findings(result: Result) -> None:
    out = console()
    reasons = defaultdict(list)
    for case in result.cases:
        if case.outcome == "unsupported":
            reasons[case.environment, case.detail].append(case.workload)
    for (environment, reason), workloads in reasons.items():
        _line(
            out,
            "unsupported",
            f"{', '.join(dict.fromkeys(workloads))} on {wording.environment_name(environment)}: {reason}",
        )
    for finding in result.findings:
        _line(out, wording.title(finding), wording.sentence(finding), "bold red" if finding.is_problem else "bold")
        for label, text in [*_failure_lines(finding, result.cases), *wording.details(finding)]:
            _line(out, f"  {label:<5}", text)
        if finding.command:
            _line(out, "  next ", finding.command)
    for diagnosis in result.diagnoses:
        _line(out, "note", f"{wording.describe_case(diagnosis.case)} has no finding; where its time goes:")
        for label, text in wording.explanation(diagnosis):
            _line(out, f"  {label:<5}", text)
    if not result.findings:
        out.print("no findings")
    for warning in result.warnings:
        warn(warning)


def _line(out: Console, label: str, text: str, style: str = "bold") -> None:
    out.print(Text.assemble((label, style), "  ", printable(text)), soft_wrap=True)


def _failure_lines(finding: Finding, cases: Sequence[CaseSummary]) -> list[tuple[str, str]]:
    failure = next((case.failure for case in cases if case.id == finding.case), None)
    if finding.kind != "failure" or not failure:
        return []
    lines = [("waits", f"rank {rank} at {frame}") for rank, frame in failure.waits_at.items()]
    for rank, stack in failure.stacks.items():
        shown = stack.splitlines()
        if not finding.causes:  # explain shows them whole
            shown = shown[-_STACK_LINES:] if stack.startswith("Traceback") else shown[:_STACK_LINES]
        lines.append(("stack", "\n         ".join([f"rank {rank}", *shown])))
    if failure.output:
        lines.append(("said", "\n         ".join(failure.output.splitlines()[-5:])))
    return lines


def _table(*headers: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, header in enumerate(headers):
        table.add_column(Text(header), justify="right" if index else "left", overflow="fold")
    return table


def _time(case: CaseSummary, value: float | None) -> str:
    return "" if value is None else f"{'>' if case.at_least else ''}{wording.seconds(value)}"


def _outcome(case: CaseSummary) -> str:
    if case.failures:
        return f"{case.outcome} {case.failures}/{case.launches}"
    return "cut short" if case.outcome == "timeout" else case.outcome


def _by_count(cases: Sequence[CaseSummary]) -> Table:
    """Steady time per call, with a column for each count."""
    axes = [axis for axis in COUNT_AXES if len({getattr(case, axis) for case in cases}) > 1]
    axis = "ranks" if "ranks" in axes else (*axes, "devices")[0]
    counts = sorted({getattr(case, axis) for case in cases})
    rows: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for case in cases:
        label = wording.describe_case(case.id, axis) + " (control)" * bool(case.id.copy)
        cell = _outcome(case) if case.failures or case.run_s is None else _time(case, case.run_s)
        rows[label, case.environment][getattr(case, axis)] = cell
    table = _table("time per call", "jax", *(wording.counted(count, axis) for count in counts))
    for key, cells in rows.items():
        table.add_row(*map(Text, (*key, *(cells.get(count, "") for count in counts))))
    return table


def _in_full(cases: Sequence[CaseSummary]) -> Table:
    axes = [axis for axis in COUNT_AXES if axis != "nodes" or any(case.nodes > 1 for case in cases)]
    table = _table("workload", "jax", *axes, "outcome", "launches", "import", "compile", "first call", "run", "memory")
    several = len({case.environment for case in cases}) > 1
    for case in cases:
        cells = (
            case.id.label,
            f"{case.jax} ({case.environment})" if several and case.environment != case.jax else case.jax,
            *(str(getattr(case, axis)) for axis in axes),
            _outcome(case),
            str(case.launches),
            *(wording.seconds(value) if value else "" for value in (case.import_s, case.compile_s)),
            *(_time(case, value) for value in (case.first_call_s, case.run_s)),
            "" if case.memory is None else f"{case.memory / 1e6:.0f} MB",
        )
        table.add_row(*(Text(printable(cell)) for cell in cells))
    return table
