"""One machine's cases as rows by environments, and the comparisons that this layout suggests."""

import itertools
from collections import defaultdict

from msgspec.structs import replace
from packaging.version import Version

from jaxscale.axes import COUNTS, JAX, environment_axis
from jaxscale.axes.counts import Count
from jaxscale.investigate.history.series import Series
from jaxscale.judge.summary import is_unsupported
from jaxscale.model.cases import CaseId
from jaxscale.model.comparisons import Comparison


def row_of(case: CaseId) -> CaseId:
    """The case in any environment, and in any version of its workload."""
    return replace(case.in_environment_of(None), version="")


class Table:
    """`rows` has each row's case by the name of its environment. Rows and environments are in order."""

    def __init__(self, series: Series) -> None:
        cells: dict[CaseId, dict[str, CaseId]] = defaultdict(dict)
        # Where a workload was edited, its newest version stands.
        for case in sorted(series, key=lambda case: series[case][0].context.started):
            cells[row_of(case)][case.environment] = case
        self.environments = {case.environment: case for case in sorted(series, key=_environment_order)}
        self.rows = {
            row: {name: cells[row][name] for name in self.environments if name in cells[row]}
            for row in sorted(
                cells, key=lambda row: (row.family or "", row.label, row.setting, row.nodes, row.ranks, row.devices)
            )
        }
        self.launches = {case: series[case] for cases in self.rows.values() for case in cases.values()}
        self._count_lines: dict[tuple[Count, CaseId], list[CaseId]] = defaultdict(list)
        for row, axis in itertools.product(self.rows, COUNTS):
            self._count_lines[axis, replace(row, **{axis.name: 0})].append(row)

    def along(self, axis: Count, row: CaseId) -> list[CaseId]:
        """The rows that differ from this one only in that count, smallest first."""
        return self._count_lines[axis, replace(row, **{axis.name: 0})]

    def scaling(self) -> list[Comparison]:
        """Each case against the smallest count at which the same code ran in the same environment."""
        comparisons = []
        for (axis, _), line in self._count_lines.items():
            smallest: dict[tuple[str, str], CaseId] = {}
            for case in (case for row in line for case in self.rows[row].values()):
                if (first := smallest.setdefault((case.environment, case.version), case)) != case:
                    comparisons.append(axis.between(first, case))
        return comparisons

    def release_lines(self) -> list[list[CaseId]]:
        """Each row on the releases that support it. Each set of added packages has a line of its own."""
        lines = defaultdict(list)
        for row, cases in self.rows.items():
            for case in cases.values():
                if case.recipe and not is_unsupported(self.launches[case]):
                    lines[row, case.recipe.additions].append(case)
        return list(lines.values())

    def neighbours(self) -> list[Comparison]:
        pairs = (pair for line in self.release_lines() for pair in itertools.pairwise(line))
        return [JAX.between(before, after) for before, after in pairs if before.version == after.version]

    def between(self, before: str, after: str) -> list[Comparison]:
        """Every row that has results in both environments."""
        both = [(cases[before], cases[after]) for cases in self.rows.values() if before in cases and after in cases]
        return [environment_axis(other).between(baseline, other) for baseline, other in both]


def _environment_order(case: CaseId) -> tuple[bool, Version, str]:
    return not case.recipe, Version(case.recipe.jax if case.recipe else "0"), case.environment
