"""Say which later release, commit or version is free of a finding, where the stored results show one."""

import itertools
import re
from collections.abc import Sequence

from jaxscale.axes import axes_of, axis_of
from jaxscale.axes.axis import Axis, History
from jaxscale.common.figures import number
from jaxscale.judge.levels import is_blow_up_gone, is_won_back, level_ratio
from jaxscale.judge.summary import is_unsupported
from jaxscale.ledger.announcements import Announced
from jaxscale.ledger.table import Table
from jaxscale.model.cases import CaseId
from jaxscale.model.findings import Finding


def history_axis(finding: Finding, table: Table) -> History:
    """The axis along which a finding begins and ends: its own, or else the user's own history, or the releases."""
    axes = [axis for axis in reversed(axes_of(finding.case)) if isinstance(axis, History)]
    compared = (axis for axis in axes if len(table.line_of(axis, finding.case)) > 1)
    own = (axis for axis in axes if finding.baseline and axis is axis_of(finding))
    return next(itertools.chain(own, compared), axes[-1])


def gist(error: str | None) -> str:
    """What an error says, whichever rank met it and when. Two errors are one fault only if this is the same."""
    return re.sub(r"^.*? launches: |rank \d+, in [^:]*: |\d+", "", error or "")[:80]


class Mending:
    """What the later values of a history say about its findings."""

    def __init__(self, table: Table, announced: Sequence[Announced]) -> None:
        self._table, self._launches = table, table.launches
        self._timed_badly = {(one.finding.case, one.finding.axis) for one in announced if one.finding.metric}
        self._improved = {
            (one.finding.case, one.finding.metric)
            for one in announced
            if one.confirmed and one.finding.kind == "improvement"
        }

    def note(self, finding: Finding) -> str | None:
        axis = history_axis(finding, self._table)
        line = self._table.line_of(axis, finding.case)
        later = line[line.index(finding.case) + 1 :]
        if finding.kind == "regression" and axis_of(finding).is_a_history:
            return self._won_back(finding, axis, later)
        if finding.kind not in ("failure", "blowup"):
            return None
        # These come and go by chance, so they must stay away.
        comparable = (case for case in reversed(later) if self._is_comparable(finding, case))
        free = list(itertools.takewhile(lambda case: self._is_free(finding, axis, case), comparable))
        words = "runs again" if finding.kind == "failure" else "no blow-up"
        return f"{words} {axis.at(free[-1])}" if free else None

    def _is_comparable(self, finding: Finding, case: CaseId) -> bool:
        launches = self._launches[case]
        is_another_error = finding.outcome == "error" and all(
            one.outcome == "error" and one.failure and gist(one.failure.detail) != gist(finding.detail)
            for one in launches
        )
        return case.version == finding.case.version and not is_unsupported(launches) and not is_another_error

    def _won_back(self, regression: Finding, axis: Axis, later: Sequence[CaseId]) -> str | None:
        """Where a confirmed improvement has won most of it back. A median that merely sank may be drift."""
        assert regression.metric and regression.baseline and regression.ratio
        for case in later:
            if (case, regression.metric) in self._improved and case.version == regression.case.version:
                left = level_ratio(self._launches.get(regression.baseline, []), self._launches[case], regression.metric)
                if left and self._runs(case) and is_won_back(regression.ratio, left):
                    return f"back to {number(left)}x of {axis.brief(regression.from_)} {axis.at(case)}"
        return None

    def _is_free(self, finding: Finding, axis: Axis, case: CaseId) -> bool:
        if finding.kind == "failure" or not finding.baseline:
            return self._runs(case)
        assert finding.metric
        beside = (one for one in self._table.line_of(axis, finding.baseline) if axis.label(one) == axis.label(case))
        baseline = next(beside, None)
        if not (baseline and self._runs(case) and self._runs(baseline)) or (case, finding.axis) in self._timed_badly:
            return False
        scaling = level_ratio(self._launches[baseline], self._launches[case], finding.metric)
        left = level_ratio(self._launches[finding.case], self._launches[case], finding.metric)
        return is_blow_up_gone(finding, scaling, left)

    def _runs(self, case: CaseId) -> bool:
        return {launch.outcome for launch in self._launches.get(case, [])} == {"ok"}
