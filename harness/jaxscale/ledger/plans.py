"""How each compiled case shards, release by release, from the stored plans."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from jaxscale.axes import DEVICES, environment_axis
from jaxscale.judge.compiled import sharding_of
from jaxscale.judge.summary import by_case, summarise
from jaxscale.judge.verdicts import verdicts_for
from jaxscale.ledger.series import Series
from jaxscale.ledger.table import row_of
from jaxscale.model.cases import CaseId
from jaxscale.model.results import CaseSummary

NO_VERDICT = "no verdict"


class Stretch(NamedTuple):
    """Environments in a row in which a case has the very same plans."""

    environments: list[str]
    state: str  # how it shards at the most devices, or else how it fails
    cases: list[CaseSummary]  # in the last of those environments, by their devices


def environments_in(series: Series) -> list[str]:
    """Releases in their order, and then the user's own."""
    examples = {case.environment: case for case in series}.values()
    ordered = sorted(examples, key=lambda case: (not case.recipe, environment_axis(case).position(case)))
    return [case.environment for case in ordered]


def sharding_histories(series: Series) -> dict[CaseId, list[Stretch]]:
    """By the case, at no count of devices and in no environment."""
    rows: dict[CaseId, dict[str, dict[int, CaseId]]] = defaultdict(lambda: defaultdict(dict))
    for case in sorted(series, key=lambda case: series[case][0].context.started):
        rows[DEVICES.without(row_of(case))][case.environment][case.devices] = case
    environments = environments_in(series)
    return {
        row: list(_stretches({name: rows[row][name] for name in environments if name in rows[row]}, series))
        for row in sorted(rows, key=lambda row: (bool(row.family), row.label))
    }


def _stretches(by_environment: dict[str, dict[int, CaseId]], series: Series) -> Iterator[Stretch]:
    def plans(environment: str) -> object:
        cases = by_environment[environment].items()
        return {count: [(one.outcome, one.compiled) for one in series[case]] for count, case in cases}

    for _, alike in itertools.groupby(by_environment, key=plans):
        names = list(alike)
        cases = [case for _, case in sorted(by_environment[names[-1]].items())]
        summaries = [summarise(series[case]) for case in cases]
        yield Stretch(names, _state(summaries, series, cases), summaries)


def _state(summaries: list[CaseSummary], series: Series, cases: list[CaseId]) -> str:
    if failed := [one.outcome for one in summaries if one.outcome != "ok"]:
        return "wrong-result" if "wrong-result" in failed else failed[-1]
    fewest, most = (series[case][0].case for case in (cases[0], cases[-1]))
    if fewest == most or "devices" not in most.split:
        return NO_VERDICT
    verdicts = verdicts_for([DEVICES.between(fewest, most)], by_case([*series[cases[0]], *series[cases[-1]]]))
    return sharding_of(verdicts, summaries[-1].traffic or 0) or NO_VERDICT
