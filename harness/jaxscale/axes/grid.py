"""Cross the axes, and compare each case with the first value on each axis."""

import itertools
from collections import Counter, defaultdict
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
    cases, comparisons = list(grid.values()), list[Comparison]()
    for index, axis in enumerate(values):
        lines = defaultdict(list)
        for position, case in grid.items():
            lines[position[:index] + position[index + 1 :]].append(case)
        for part in map(axis.compare, lines.values()):
            cases += part.cases
            comparisons += part.comparisons
    order = {case.id: index for index, case in enumerate(cases)}
    return Plan(tuple(cases), tuple(sorted(comparisons, key=lambda one: max(order[side] for side in one.sides))))
