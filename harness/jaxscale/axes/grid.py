"""Cross the axes, and compare each case with the first value on each axis."""

import itertools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from jaxscale.axes.axis import Axis
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.comparisons import Comparison, Plan


def cross(start: Case, values: Mapping[Axis, Sequence[Any]], finish: Callable[[Case], Case | None]) -> Plan:
    """Every combination of values, applied to `start`. `finish` completes a case, or drops one that cannot be."""
    grid: dict[tuple[int, ...], Case] = {}
    copies: Counter[CaseId] = Counter()
    for position in itertools.product(*(range(len(each)) for each in values.values())):
        draft = start
        for axis, index in zip(values, position, strict=True):
            draft = axis.apply(draft, values[axis][index])
        if case := finish(draft):
            grid[position] = replace(case, copy=copies[case.id])
            copies[case.id] += 1
    comparisons = []
    baselines: dict[tuple[Axis, tuple[int, ...]], Case] = {}
    for position, case in grid.items():
        for index, axis in enumerate(values):
            baseline = baselines.setdefault((axis, position[:index] + position[index + 1 :]), case)
            if baseline is not case:
                comparisons.append(Comparison(axis, baseline.id, case.id, axis.typed(baseline), axis.typed(case)))
                if axis.is_backwards(baseline.id, case.id):
                    comparisons.append(Comparison(axis, case.id, baseline.id, axis.typed(case), axis.typed(baseline)))
    return Plan(tuple(grid.values()), tuple(comparisons))
