"""The terminal's tables of cases."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from jaxscale.axes import COUNTS, DEVICES, NODES, RANKS
from jaxscale.axes.counts import describe_case
from jaxscale.common.figures import counted, seconds
from jaxscale.common.progress import one_line
from jaxscale.model.results import CaseSummary, Result
from jaxscale.output import wording

_LONGEST_BAR = 24


def tables_of(result: Result) -> Iterator[Table]:
    groups = defaultdict(list)
    for case in result.cases:
        groups[describe_case(case.id) if result.advice else case.id.family].append(case)
    for cases in groups.values():
        yield _timeline(cases, result) if result.advice else _by_count(cases) if cases[0].id.family else _in_full(cases)


def _timeline(cases: Sequence[CaseSummary], result: Result) -> Table:
    """One case on each release of a bisection."""
    slowest, rows = max(case.run_s or 0 for case in cases), []
    for case in cases:
        steps = "; ".join(wording.brief(finding) for finding in result.findings if finding.case == case.id)
        is_timed = case.run_s and not case.failures
        bar = "#" * round(1 + (_LONGEST_BAR - 1) * (case.run_s or 0) / slowest) if is_timed else _outcome(case)
        rows.append((case.environment, _time(case, case.first_call_s), _time(case, case.run_s), bar, steps))
    table = _table((describe_case(cases[0].id), "first call", "run", "", "step"), rows)
    table.columns[3].justify = table.columns[4].justify = "left"
    return table


def _by_count(cases: Sequence[CaseSummary]) -> Table:
    """Steady time per call, with a column for each count."""
    axis = next((one for one in (RANKS, DEVICES, NODES) if len({one.of(case.id) for case in cases}) > 1), DEVICES)
    counts = sorted({axis.of(case.id) for case in cases})
    rows: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for case in cases:
        label = describe_case(case.id, leave_out=axis.name) + " (control)" * bool(case.id.copy)
        cell = _outcome(case) if case.failures or case.run_s is None else _time(case, case.run_s)
        rows[label, case.environment][axis.of(case.id)] = cell
    return _table(
        ("time per call", "jax", *(counted(count, axis.name) for count in counts)),
        ((*key, *(cells.get(count, "") for count in counts)) for key, cells in rows.items()),
    )


def _in_full(cases: Sequence[CaseSummary]) -> Table:
    axes = [axis for axis in COUNTS if axis is not NODES or any(case.nodes > 1 for case in cases)]
    several = len({case.environment for case in cases}) > 1
    rows = (
        (
            case.id.label,
            f"{case.jax} ({case.environment})" if several and case.environment != case.jax else case.jax,
            *(axis.stored(case.id) for axis in axes),
            _outcome(case),
            str(case.launches),
            *(seconds(value) if value else "" for value in (case.import_s, case.compile_s)),
            *(_time(case, value) for value in (case.first_call_s, case.run_s)),
            "" if case.memory is None else f"{case.memory / 1e6:.0f} MB",
        )
        for case in cases
    )
    measures = ("outcome", "launches", "import", "compile", "first call", "run", "memory")
    return _table(("workload", "jax", *(axis.name for axis in axes), *measures), rows)


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, header in enumerate(headers):
        table.add_column(Text(one_line(header)), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(one_line(cell)) for cell in row))
    return table


def _time(case: CaseSummary, value: float | None) -> str:
    return "" if value is None else f"{'>' if case.at_least else ''}{seconds(value)}"


def _outcome(case: CaseSummary) -> str:
    if case.failures:
        return f"{case.outcome} {case.failures}/{case.launches}"
    return "cut short" if case.outcome == "timeout" else case.outcome
