"""Ask the environments under test which benchmarks some files hold, since their parameters may need JAX."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from jaxscale.common.interrupts import stopping_on_signals
from jaxscale.common.progress import detail, warn
from jaxscale.environments.lock import exclusive_use
from jaxscale.measure.launch.job import path_of
from jaxscale.measure.launch.launchers import choose_launcher
from jaxscale.measure.launch.supervise import Orders, launch
from jaxscale.model.cases import Case
from jaxscale.targets.runners import Unlisted, nothing_in
from jaxscale.worker.protocol import Listed

_MOST_PLACES = 6


def discover(
    target: Unlisted, cases: Sequence[Case], if_broken: Callable[[Case], None] = lambda case: None
) -> list[Listed]:
    """Every benchmark that any side has. `cases` are those of the target's files, on one rank."""
    places: dict[tuple[object, ...], dict[Path, Case]] = defaultdict(dict)
    for case in cases:
        place = (case.workload.driver, case.environment, case.checkout, case.devices, case.setting)
        places[place].setdefault(case.workload.path, case)
    found: dict[object, Listed] = {}
    notes = []
    for driver in {case.workload.driver for case in cases}:
        own = [list(files.values()) for place, files in places.items() if place[0] == driver]
        # The middle of a long range rarely has a benchmark that both ends lack.
        for files in own if len(own) <= _MOST_PLACES else (own[0], own[-1]):
            benchmarks, note = _list(files)
            found |= {(one.file, one.name, tuple(one.params.items())): one for one in benchmarks}
            notes.append(note)
            for case in files:
                if any(not one.name and one.file == str(case.workload.path) for one in benchmarks):
                    if_broken(case)
    loading = {one.file for one in found.values() if one.name}
    if benchmarks := [one for one in found.values() if one.name or one.file not in loading]:
        for broken in (one for one in benchmarks if not one.name):
            warn(f"{Path(broken.file).name} does not load: {broken.alias.partition(chr(10))[0] or 'it crashes'}")
        return sorted(benchmarks, key=lambda one: one.file)
    raise nothing_in(target.target, next(filter(None, notes), ""))


def _list(files: Sequence[Case]) -> tuple[list[Listed], str]:
    """If the runner itself fails, every file counts as one that does not load, and its launch says why."""
    detail(f"listing the benchmarks in {files[0].environment.label}")
    launcher = choose_launcher(files[0].environment, several=False, mpi=None, custom=None)
    files = [replace(case, ranks=1, nodes=1, launcher=launcher) for case in files]
    with stopping_on_signals(), exclusive_use():
        transcript = launch(files, lambda _: None, Orders(lists=True))
    if listing := transcript.ranks[0].listing:
        originals = {str(path_of(case)): str(case.workload.path) for case in files}
        return [one._replace(file=originals.get(one.file, one.file)) for one in listing.benchmarks], listing.note
    reason = next((problem.detail for problem in transcript.ranks[0].problems.values()), "")
    return [Listed(str(case.workload.path), "", {}, reason) for case in files], ""
