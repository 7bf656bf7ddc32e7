"""A history's cases laid out along every axis, and the comparisons that this layout suggests."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from jaxscale.axes import COMMITS, PYTHON, axes_of, environment_axis
from jaxscale.axes.axis import Axis
from jaxscale.axes.environments import EnvironmentAxis
from jaxscale.judge.summary import is_unsupported
from jaxscale.ledger.archive import Sides
from jaxscale.ledger.series import Series
from jaxscale.model.cases import CaseId
from jaxscale.model.comparisons import Comparison

Line = list[CaseId]  # cases that differ along one axis alone, in its order
_Lines = dict[CaseId, dict[str, CaseId]]  # by what a line's cases share, and then by their labels


class Track(NamedTuple):
    """One axis with the values that have results: releases, commits, a package's versions, counts or sizes."""

    name: str
    axis: Axis
    values: dict[str, CaseId]  # a case at each, by its label and in order
    places: dict[str, int]  # of the labels, in that order
    lines: list[Line]


def row_of(case: CaseId) -> CaseId:
    """The case in any environment, and in any version of its workload."""
    return replace(case, environment="", recipe=None, version="")


class Table:
    """Where a workload was edited, or the working tree has changed, the newest results stand.

    `compared` holds the baseline and the case of each comparison that a run has made.
    """

    def __init__(self, series: Series, compared: Sequence[Sides] = ()) -> None:
        in_order = sorted(series, key=lambda case: series[case][0].context.started)
        newest = {(row_of(COMMITS.without(case)), COMMITS.stored(case), case.environment): case for case in in_order}
        self.launches = {case: series[case] for case in newest.values()}
        found: dict[tuple[Axis, str], _Lines] = defaultdict(lambda: defaultdict(dict))
        for case in self.launches:
            unversioned = replace(case, version="")
            for axis in axes_of(case):
                found[axis, axis.track(case)][axis.without(unversioned)][axis.label(case)] = case
        self.tracks = [_track(name, axis, lines, compared) for (axis, name), lines in found.items()]
        self._lines = {(track.axis, case): line for track in self.tracks for line in track.lines for case in line}

    def across_environments(self) -> Track | None:
        """The cases that ran in several kinds of environment: releases, with additions, or the user's own."""
        lines: _Lines = defaultdict(dict)
        kinds = [track for track in self.tracks if isinstance(track.axis, EnvironmentAxis)]
        for track in kinds if len(kinds) > 1 else ():
            for line in track.lines:
                lines[row_of(line[0])] |= {case.environment: case for case in line}
        mixed = {
            row: cases
            for row, cases in lines.items()
            if len({environment_axis(case).track(case) for case in cases.values()}) > 1
        }
        return _track("any environment", PYTHON, mixed, ()) if mixed else None

    def line_of(self, axis: Axis, case: CaseId) -> Line:
        return self._lines.get((axis, case), [case])

    def scaling(self) -> Iterator[Comparison]:
        """Each case against the smallest count at which the same code ran in the same environment."""
        for track in (one for one in self.tracks if one.axis.question == "scaling"):
            for line in track.lines:
                smallest: dict[str, CaseId] = {}
                for case in line:
                    if (first := smallest.setdefault(case.version, case)) is not case:
                        yield track.axis.between(first, case)

    def neighbours(self) -> Iterator[Comparison]:
        """Along each history: every supported case against the one before it, and against the last that had a time."""
        for track in (one for one in self.tracks if one.axis.is_a_history):
            for line in track.lines:
                supported = [case for case in line if not is_unsupported(self.launches[case])]
                for before, after in dict.fromkeys(
                    [*itertools.pairwise(supported), *itertools.pairwise(self.with_times(line))]
                ):
                    if before.version == after.version:
                        yield track.axis.between(before, after)

    def with_times(self, line: Line) -> Line:
        return [case for case in line if any(launch.first_call_s is not None for launch in self.launches[case])]


def _track(name: str, axis: Axis, lines: _Lines, compared: Sequence[Sides]) -> Track:
    examples = {label: case for line in lines.values() for label, case in line.items()}
    labels = sorted(examples, key=lambda label: axis.position(examples[label]))
    for sides in compared if axis.baseline_comes_first else ():
        first, second = map(axis.label, sides)
        if first in examples and second in examples and labels.index(first) > labels.index(second):
            labels.remove(first)
            labels.insert(labels.index(second), first)
    places = {label: index for index, label in enumerate(labels)}
    rows = sorted(lines, key=lambda row: (row.family or "", row.label, row.setting, row.nodes, row.ranks, row.devices))
    ordered = [[lines[row][label] for label in sorted(lines[row], key=places.__getitem__)] for row in rows]
    return Track(name, axis, {label: examples[label] for label in labels}, places, ordered)
