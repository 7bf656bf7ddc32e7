"""Choose, from all stored runs, the launches that stand for each case."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from jaxscale.environments.machine import hardware_name
from jaxscale.judge.cases import by_case, is_settled
from jaxscale.model.cases import CaseId
from jaxscale.model.launches import Launch
from jaxscale.store.runs import Run

FULL_LAUNCHES = 7  # what asv's rank test needs on each side


@dataclass(frozen=True)
class Series:
    """One case's launches from one run."""

    run: str
    launches: list[Launch]


def best_series(runs: Iterable[Run]) -> dict[str, dict[CaseId, Series]]:
    """By hardware and case, the newest of the fullest runs, so that a quick look never replaces a measurement."""
    best: dict[str, dict[CaseId, Series]] = defaultdict(dict)
    for run in runs:
        for case, launches in by_case(run.launches).items():
            chosen = best[machine_of(launches)]
            if not case.copy and (case not in chosen or _worth(launches) >= _worth(chosen[case].launches)):
                chosen[case] = Series(run.id, launches)
    return dict(best)


def machine_of(launches: Sequence[Launch]) -> str:
    """A launch that fails early never learns which accelerator it had."""
    return hardware_name(max((launch.context.hardware for launch in launches), key=lambda one: one.accelerator))


def _worth(launches: Sequence[Launch]) -> int:
    # A timeout may only show that the limit was set short.
    conclusive = is_settled(launches) and launches[-1].outcome != "timeout"
    return FULL_LAUNCHES if conclusive else min(len(launches), FULL_LAUNCHES)
