"""Say which later release is free of a finding, where the stored results show one."""

import itertools
from collections.abc import Sequence

from jaxscale.common.figures import number
from jaxscale.investigate.history.announcements import Announced
from jaxscale.investigate.history.table import Table
from jaxscale.judge.levels import is_blow_up_gone, is_won_back, level_ratio
from jaxscale.model.cases import CaseId
from jaxscale.model.findings import Finding

_BY_CHANCE = ("failure", "blowup")  # these can come and go, so they must stay away


def _fault(finding: Finding, case: CaseId) -> object:
    return case if finding.kind == "failure" else (case, finding.axis, finding.metric)


class Mending:
    """What the later releases of one machine say about its findings."""

    def __init__(self, table: Table, announced: Sequence[Announced]) -> None:
        self._launches = table.launches
        self._line_of = {case: line for line in table.release_lines() for case in line}
        self._timed_badly = {(one.finding.case, one.finding.axis) for one in announced if one.finding.metric}
        self._faults = {
            _fault(one.finding, one.finding.case): one.finding
            for one in announced
            if one.confirmed and one.finding.kind in _BY_CHANCE
        }
        self._improved = {
            (one.finding.case, one.finding.metric)
            for one in announced
            if one.confirmed and one.finding.kind == "improvement"
        }

    def note(self, finding: Finding, machines: Sequence["Mending"]) -> str | None:
        if finding.kind == "regression":
            return self._won_back(finding, self._later(finding.case))
        if finding.kind not in _BY_CHANCE:
            return None
        words = "runs again" if finding.kind == "failure" else "no blow-up"
        if free := self._free_from(finding):
            return f"{words} on {free.environment_title}"
        if free := self._free_elsewhere(finding, machines):
            return f"{words} on {free.environment_title}, on other hardware"
        return None

    def _later(self, case: CaseId) -> list[CaseId]:
        line = self._line_of.get(case, [case])
        return [one for one in line[line.index(case) + 1 :] if one.version == case.version]

    def _free_from(self, finding: Finding) -> CaseId | None:
        free = list(itertools.takewhile(lambda case: self._is_free(finding, case), reversed(self._later(finding.case))))
        return free[-1] if free else None

    def _free_elsewhere(self, finding: Finding, machines: Sequence["Mending"]) -> CaseId | None:
        """The release that is free of it on a machine that had the same fault on the last release measured here."""
        newest = [finding.case, *self._later(finding.case)][-1]
        for other in machines:
            same = other._faults.get(_fault(finding, newest)) if other._later(newest) else None
            if same and (free := other._free_from(same) or other._free_elsewhere(same, machines)):
                return free
        return None

    def _won_back(self, regression: Finding, later: Sequence[CaseId]) -> str | None:
        """Where a confirmed improvement has won most of it back. A median that merely sank may be drift."""
        assert regression.metric and regression.baseline and regression.ratio
        for case in later:
            if (case, regression.metric) in self._improved and self._runs(case):
                left = level_ratio(self._launches.get(regression.baseline, []), self._launches[case], regression.metric)
                if left and is_won_back(regression.ratio, left):
                    return f"back to {number(left)}x of {regression.from_} on {case.environment_title}"
        return None

    def _is_free(self, finding: Finding, case: CaseId) -> bool:
        if finding.kind == "failure" or not finding.baseline:
            return self._runs(case)
        assert finding.metric
        baseline = finding.baseline.in_environment_of(case)
        if not (self._runs(case) and self._runs(baseline)) or (case, finding.axis) in self._timed_badly:
            return False
        scaling = level_ratio(self._launches[baseline], self._launches[case], finding.metric)
        left = level_ratio(self._launches[finding.case], self._launches[case], finding.metric)
        return is_blow_up_gone(finding, scaling, left)

    def _runs(self, case: CaseId) -> bool:
        return {launch.outcome for launch in self._launches.get(case, [])} == {"ok"}
