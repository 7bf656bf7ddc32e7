"""Choose, from all stored runs, the launches that stand for each case."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from jaxscale.judge.summary import by_case, is_final
from jaxscale.judge.thresholds import LAUNCHES_IN_A_HISTORY, LAUNCHES_SIDE_BY_SIDE
from jaxscale.model.cases import CaseId
from jaxscale.model.launches import Launch
from jaxscale.store.runs import Run

Series = dict[CaseId, list[Launch]]  # for each case, its launches from one run


def best_series(runs: Iterable[Run]) -> dict[str, Series]:
    """By hardware and case, the newest of the fullest runs, so that a quick look never replaces a measurement."""
    best: dict[str, Series] = defaultdict(dict)
    for run in runs:
        for launches in by_case(run.launches).values():
            case = as_measured(launches[0])
            if case.is_history:
                chosen = best[machine_of(launches)]
                if case not in chosen or _worth(launches) >= _worth(chosen[case]):
                    chosen[case] = launches
    return dict(best)


def as_measured(launch: Launch) -> CaseId:
    """The launch's case, with what it inherited from the shell counted as its setting, like an `--env`."""
    inherited = [f"{name}={value}" for name, value in launch.context.ambient.items()]
    return replace(launch.case, setting=(*inherited, *launch.case.setting)) if inherited else launch.case


def machine_of(launches: Sequence[Launch]) -> str:
    """The name of the machine that some launches ran on."""
    # A launch that fails early never learns which accelerator it had.
    return max((launch.machine for launch in launches), key=lambda one: one.accelerator).name


def _worth(launches: Sequence[Launch]) -> int:
    # A timeout may only show that the limit was set short.
    conclusive = is_final(launches) and launches[-1].outcome != "timeout"
    is_side_by_side = len(launches) >= LAUNCHES_SIDE_BY_SIDE and any(launch.bursts for launch in launches)
    return LAUNCHES_IN_A_HISTORY if conclusive or is_side_by_side else min(len(launches), LAUNCHES_IN_A_HISTORY)
