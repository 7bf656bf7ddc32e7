"""Everything that the page shows, as plain data, one set per machine."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import replace
from packaging.version import Version

from jaxscale.common.privacy import digest
from jaxscale.investigate.history.series import Series, best_series, machine_of
from jaxscale.judge.cases import summarise
from jaxscale.judge.fair_share import fair_ratio
from jaxscale.model.cases import COUNT_AXES, Axis, CaseId, Comparison
from jaxscale.output import wording
from jaxscale.output.page.findings import Announced, announce
from jaxscale.output.page.mending import Mending
from jaxscale.store.runs import Run

Rows = dict[CaseId, dict[str, tuple[CaseId, Series]]]


def page_data(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """The machine with the most results comes first."""
    by_machine = defaultdict(list)
    for run in runs:
        if run.launches:
            by_machine[machine_of(run.launches)].append(run)
    parts = [_machine(name, cases, by_machine[name]) for name, cases in best_series(runs).items() if cases]
    mendings = [mending for _, _, mending in parts]
    machines = [
        machine | {"findings": [_finding(one, mending.note(one.finding, mendings)) for one in announced]}
        for machine, announced, mending in parts
    ]
    return sorted(machines, key=lambda machine: -sum(len(row["cells"]) for row in machine["rows"]))


def _row_of(case: CaseId) -> CaseId:
    return replace(case, environment="", version="")


def _order(environment: str) -> tuple[int, Version, str]:
    release = environment.split()[0]
    return (0, Version(release), environment) if release[:1].isdigit() else (1, Version("0"), environment)


def _machine(
    name: str, cases: dict[CaseId, Series], runs: Sequence[Run]
) -> tuple[dict[str, Any], list[Announced], Mending]:
    rows: Rows = defaultdict(dict)
    packages: dict[str, dict[str, str]] = defaultdict(dict)
    # Where a workload was edited, its newest version stands.
    for case, series in sorted(cases.items(), key=lambda item: item[1].launches[0].context.started):
        rows[_row_of(case)][case.environment] = case, series
        for launch in series.launches:
            packages[case.environment] |= launch.context.packages
    environments = sorted(packages, key=_order)
    ordered = sorted(
        rows, key=lambda row: (row.family or "", row.label, row.setting, row.nodes, row.ranks, row.devices)
    )
    lines: dict[tuple[Axis, CaseId], list[CaseId]] = defaultdict(list)  # each in the order of its count
    for row in ordered:
        for axis in COUNT_AXES:
            lines[axis, replace(row, **{axis: 0})].append(row)
    scaling = _scaling(rows, lines)
    in_order = [[cells[on] for on in environments if on in cells] for cells in rows.values()]
    announced = announce(runs, in_order, scaling)
    fair = _fair_shares(scaling, cases)
    machine = {
        "name": name,
        "hardware": msgspec.to_builtins(next(iter(cases.values())).launches[0].context.hardware),
        "environments": environments,
        "packages": packages,
        "rows": [
            _row(row, rows, {axis: lines[axis, replace(row, **{axis: 0})] for axis in COUNT_AXES}, fair)
            for row in ordered
        ],
    }
    return machine, announced, Mending(in_order, announced)


def _scaling(rows: Rows, lines: dict[tuple[Axis, CaseId], list[CaseId]]) -> list[Comparison]:
    """Each case against the smallest count at which the same code ran in the same environment."""
    comparisons = []
    for (axis, _), line in lines.items():
        smallest: dict[tuple[str, str], CaseId] = {}
        for case, _ in (cell for row in line for cell in rows[row].values()):
            first = smallest.setdefault((case.environment, case.version), case)
            if first != case:
                comparisons.append(Comparison(axis, first, case, str(getattr(first, axis)), str(getattr(case, axis))))
    return comparisons


def _fair_shares(scaling: Sequence[Comparison], cases: dict[CaseId, Series]) -> dict[CaseId, dict[str, float]]:
    """By case and axis, the time that the cores explain, over the baseline's."""
    fair: dict[CaseId, dict[str, float]] = defaultdict(dict)
    for one in scaling:
        contexts = (cases[side].launches[0].context for side in (one.baseline, one.other))
        fair[one.other][one.axis] = round(fair_ratio(one, *contexts), 3)
        fair[one.baseline][one.axis] = 1
    return fair


def _row(
    row: CaseId, rows: Rows, lines: dict[Axis, list[CaseId]], fair: dict[CaseId, dict[str, float]]
) -> dict[str, Any]:
    cells = {}
    for environment, (case, series) in rows[row].items():
        summary = summarise(series.launches)
        cell = {
            "outcome": summary.outcome,
            "launches": summary.launches,
            "failures": summary.failures,
            "version": case.version,
            "run": [launch.run_s for launch in series.launches if launch.run_s],
            "first_call": [launch.first_call_s for launch in series.launches if launch.first_call_s],
            "memory": [round(launch.memory, -5) for launch in series.launches if launch.memory],
            "fair": fair.get(case),
            "failure": msgspec.to_builtins(summary.failure, str_keys=True),
            "ambient": series.launches[0].context.ambient,
        }
        cells[environment] = {key: value for key, value in cell.items() if value}
    return {
        "key": digest(row),
        "label": " ".join((row.label, *row.setting)),
        "title": " ".join((wording.describe_case(row), *row.setting)),
        "workload": row.workload,
        "group": row.family or "your workloads",
        "counts": {axis: getattr(row, axis) for axis in COUNT_AXES},
        "lines": {axis: [digest(one) for one in line] for axis, line in lines.items() if len(line) > 1},
        "cells": cells,
    }


def _finding(announced: Announced, mended: str | None) -> dict[str, Any]:
    finding = announced.finding
    return {
        "kind": finding.kind,
        "title": wording.title(finding),
        "sentence": wording.sentence(finding),
        "details": [line for line in wording.details(finding) if line[0] != "no cure"],
        "command": wording.command_for(finding),
        "confirmed": announced.confirmed,
        "mended": mended,
        "row": digest(_row_of(finding.case)),
        "workload": finding.workload,
        "axis": finding.axis,
        "from": finding.baseline.environment if finding.baseline else None,
        "on": finding.case.environment,
        "metric": finding.metric,
        "ratio": finding.ratio,
    }
