"""asv's table of two releases, marked by the judge's verdicts instead of asv's own statistics."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

from asv.commands.compare import unroll_result
from asv.results import Results
from asv.util import human_value
from asv_runner.statistics import get_err
from tabulate import tabulate

from jaxscale.common.figures import rounded
from jaxscale.common.progress import one_line, show
from jaxscale.frontends.asv.suite import Benchmark, Suite
from jaxscale.judge.findings import outcome_findings
from jaxscale.judge.pairs import typical
from jaxscale.judge.summary import ByCase
from jaxscale.model.cases import CaseId
from jaxscale.model.comparisons import Comparison
from jaxscale.model.launches import Launch
from jaxscale.model.verdicts import Verdict

_TITLES = {
    "-*": "Benchmarks that have improved:",
    " ": "Benchmarks that have stayed the same, or that the judge does not mark:",
    "?": "Benchmarks that are inconclusive:",
    "+!": "Benchmarks that have got worse:",
    "x": "Benchmarks that are not comparable:",
}
_FOLDED = {" ": "unchanged", "?": "inconclusive", "x": "incomparable"}
_LONG_TABLE = 60
_LEGEND = "+ worse, - better, ! fails now, * runs again, ? inconclusive, x not comparable"


class Judged(NamedTuple):
    """Two releases' cases side by side. A case that only one of them has is compared with one that has no launches."""

    comparisons: Sequence[Comparison]
    launches: ByCase
    verdicts: Sequence[Verdict]


class _Value(NamedTuple):
    number: float | None  # None is asv's word for failed, and NaN for not applicable
    text: str

    @property
    def is_missing(self) -> bool:
        return self.number is not None and math.isnan(self.number)


class _Row(NamedTuple):
    mark: str
    before: str
    after: str
    ratio: float | None
    name: str
    is_timed: bool  # it shows the steady time
    is_a_plan: bool
    is_suspect: bool


def show_table(
    suite: Suite, benchmarks: Iterable[Benchmark], judged: Judged, releases: Sequence[str], args: Any
) -> None:
    """`args` has asv's options `only_changed`, `sort` and `split`."""
    rows = [row for benchmark in benchmarks for row in _rows(suite, benchmark, judged)]
    rows = sorted((row for row in rows if row.mark in "+-!?" or not args.only_changed), key=lambda row: row.name)
    rows, folded = (rows, []) if args.verbose else _folded(rows)
    if args.sort == "ratio":
        rows.sort(key=lambda row: -(row.ratio or math.inf))
    headers = ("Change", f"Before [{releases[0]}]", f"After [{releases[1]}]", "Ratio", "Benchmark (Parameter)")
    for marks, title in _TITLES.items() if args.split else [("".join(_TITLES), "All benchmarks:")]:
        if cells := [_cells(row) for row in rows if row.mark in marks]:
            heading = "" if args.only_changed else f"\n{title}\n\n"
            show(heading + tabulate(cells, headers, tablefmt="github", disable_numparse=True))
    if rows:
        show(f"\n{_LEGEND}")
    for (is_a_plan, mark), count in sorted(Counter((row.is_a_plan, row.mark) for row in folded).items()):
        show(f"not shown: {count} {_FOLDED[mark]} rows{' of plans' if is_a_plan else ''}; --verbose lists them")


def _folded(rows: list[_Row]) -> tuple[list[_Row], list[_Row]]:
    """The rows to show, and those that a long table only counts. It always shows a change."""
    if len(rows) <= _LONG_TABLE:
        return rows, []
    tells = [row.mark not in _FOLDED or row.is_suspect or row.is_timed for row in rows]
    if sum(row.is_timed for row in rows) > _LONG_TABLE:  # the whole suite, and not only its core
        tells = [row.mark not in _FOLDED or (row.is_suspect and row.is_timed) for row in rows]
    return list(compress(rows, tells)), list(compress(rows, (not telling for telling in tells)))


def _cells(row: _Row) -> tuple[str, ...]:
    ratio = "" if row.ratio is None else f"{'~' if row.mark == '?' else ''}{row.ratio:.2f}"
    return row.mark, row.before, row.after, ratio, one_line(row.name)


def _rows(suite: Suite, benchmark: Benchmark, judged: Judged) -> Iterator[_Row]:
    family, method = suite.family_of(benchmark), suite.method_of(benchmark)
    by_point = {family._point(one.other): one for one in judged.comparisons}
    verdicts = {one.case: one for one in judged.verdicts if one.metric == getattr(method, "metric", None)}
    before, after = (
        _values(suite, benchmark, {one.sides[side]: judged.launches[one.sides[side]] for one in judged.comparisons})
        for side in (0, 1)
    )
    for index, name in enumerate(before):
        old, new = before[name], after[name]
        if old.is_missing or new.is_missing:
            continue  # a case that a release does not support gets a line of its own, below
        points = suite.points_behind(benchmark, [index])
        comparison = by_point.get(points.pop()) if len(points) == 1 else None
        verdict = verdicts.get(comparison.other) if comparison else None
        kinds = {one.kind for one in outcome_findings(comparison, judged.launches)} if comparison else set()
        ratio = new.number / old.number if old.number and new.number else None
        if verdict and verdict.ratio and verdict.before and old.number and new.number:
            # The ratio comes from pairs, so the two medians would not give it.
            power, median = (
                -1 if getattr(method, "is_rate", False) else 1,
                typical(judged.launches[verdict.baseline], verdict.metric),
            )
            ratio, figure = verdict.ratio**power, old.number * (verdict.before / (median or verdict.before)) ** power
            old, new = (_Value(one, human_value(rounded(one), benchmark["unit"])) for one in (figure, figure * ratio))
        counts_failures = benchmark["name"].endswith(".track_failure_rate")
        if "failure" in kinds and (counts_failures or new.number is None):
            mark = "+" if counts_failures else "!"
        elif "recovery" in kinds and (counts_failures or old.number is None):
            mark = "-" if counts_failures else "*"
        else:
            mark = _mark(verdict)
        is_timed = getattr(method, "metric", None) == "run" and not getattr(method, "is_rate", False)
        is_suspect = bool(verdict and verdict.suspect)
        yield _Row(mark, old.text, new.text, ratio, name, is_timed, family.compile_only, is_suspect)


def _mark(verdict: Verdict | None) -> str:
    if verdict is None or verdict.state == "same":
        return " "
    if verdict.state == "changed":
        return "+" if verdict.is_worse else "-"
    return "?" if verdict.state == "inconclusive" else "x"


def measured_rows(results: Any, benchmark: Benchmark) -> tuple[str, str]:
    """What `asv show` prints of a benchmark: a summary, and a table of the rows that apply."""
    values = {name: value for name, value in _written(results, benchmark).items() if not value.is_missing}
    rows = [(one_line(name.removeprefix(benchmark["name"])), value.text) for name, value in values.items()]
    failed = sum(value.number is None for value in values.values())
    return f"{failed}/{len(values)} failed" if failed else "ok", tabulate(rows, tablefmt="plain", disable_numparse=True)


def _values(suite: Suite, benchmark: Benchmark, launches: Mapping[CaseId, Sequence[Launch]]) -> dict[str, _Value]:
    results = Results.unnamed()
    results.add_result(benchmark, suite.result(benchmark, launches), record_samples=True)
    return _written(results, benchmark)


def _written(results: Any, benchmark: Benchmark) -> dict[str, _Value]:
    """Each row's value with its spread, as asv computes and writes them."""
    name, params, unit = benchmark["name"], benchmark["params"], benchmark["unit"]
    values, stats = results.get_result_value(name, params), results.get_result_stats(name, params)
    return {
        row: _Value(value, human_value(value and rounded(value), unit, err=get_err(value, spread) if spread else None))
        for row, value, spread in unroll_result(name, params, values, stats)
    }
