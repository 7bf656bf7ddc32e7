"""Say which later release is free of a finding, where the stored results show one."""

import itertools
from collections.abc import Sequence

from msgspec.structs import replace

from jaxscale.history import Series
from jaxscale.judge.levels import is_won_back, level_ratio
from jaxscale.model.cases import CaseId
from jaxscale.model.findings import Finding
from jaxscale.report.findings import Announced, release_lines
from jaxscale.wording import environment_name, number


class Mending:
    def __init__(self, rows: Sequence[Sequence[tuple[CaseId, Series]]], announced: Sequence[Announced]) -> None:
        self._launches = {case: series.launches for row in rows for case, series in row}
        self._line_of = {case: line for row in rows for line in release_lines(row) for case in line}
        self._timed_badly = {(one.finding.case, one.finding.axis) for one in announced if one.finding.metric}
        self._improved = {
            (one.finding.case, one.finding.metric)
            for one in announced
            if one.confirmed and one.finding.kind == "improvement"
        }

    def note(self, finding: Finding) -> str | None:
        line = self._line_of.get(finding.case, [finding.case])
        later = [case for case in line[line.index(finding.case) + 1 :] if case.version == finding.case.version]
        if finding.kind == "regression":
            return self._won_back(finding, later)
        if finding.kind not in ("failure", "blowup"):
            return None
        # These can come and go by chance, so they must stay away.
        free = list(itertools.takewhile(lambda case: self._is_free(finding, case), reversed(later)))
        words = "runs again" if finding.kind == "failure" else "no blow-up"
        return f"{words} on {environment_name(free[-1].environment)}" if free else None

    def _won_back(self, regression: Finding, later: Sequence[CaseId]) -> str | None:
        """A median that merely sank may be drift, so it takes a confirmed improvement."""
        assert regression.metric and regression.baseline and regression.ratio
        for case in later:
            if (case, regression.metric) in self._improved and self._runs(case):
                left = level_ratio(self._launches.get(regression.baseline, []), self._launches[case], regression.metric)
                if left and is_won_back(regression.ratio, left):
                    return f"back to {number(left)}x of {regression.from_} on {environment_name(case.environment)}"
        return None

    def _is_free(self, finding: Finding, case: CaseId) -> bool:
        if finding.kind == "failure" or not finding.baseline:
            return self._runs(case)
        compared = self._runs(case) and self._runs(replace(finding.baseline, environment=case.environment))
        return compared and (case, finding.axis) not in self._timed_badly

    def _runs(self, case: CaseId) -> bool:
        return {launch.outcome for launch in self._launches.get(case, [])} == {"ok"}
