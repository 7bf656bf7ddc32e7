"""Launch a case once with its use of JAX under watch. That launch is never stored, and feeds no verdict."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from jaxscale.common.progress import detail
from jaxscale.measure.launch.supervise import Orders, launch
from jaxscale.measure.meter import Meter
from jaxscale.model.cases import Case
from jaxscale.model.launches import Launch
from jaxscale.study.profile.taking import repeats_the_call
from jaxscale.worker.protocol import Profiling
from jaxscale.worker.watching.sightings import Sightings

_STEADY_S = 0.05
_AFTER_A_HANG_S = 2.0
_LONGEST_S = 120.0
_SLOWER_BY = (3.0, 10.0)  # a factor and seconds more


def watch(
    case: Case, launches: Sequence[Launch], folder: Path, meter: Meter, what: Literal["habits", "choices"]
) -> list[Sightings]:
    """What each rank has written down by its end, or by the time that it was stopped."""
    detail(f"watching {case.id.label}")
    folder.mkdir()
    limit_s = min(_SLOWER_BY[0] * max(one.wall_s + (one.import_s or 0) for one in launches) + _SLOWER_BY[1], _LONGEST_S)
    if hung := [one.wall_s for one in launches if one.outcome == "hang"]:
        limit_s = max(hung) + _AFTER_A_HANG_S  # beside the watcher's thread, it would take far longer to be called hung
    orders = Profiling(str(folder), limit_s, _STEADY_S if repeats_the_call(case, launches) else 0.0, 0, 0.0, what)
    bounded = replace(case, workload=replace(case.workload, timeout_s=limit_s))
    ended: list[Launch] = []
    launch([bounded], ended.extend, Orders(tick=meter.tick, profiling=orders))
    if {one.outcome for one in ended} - {"ok", "unsupported", "timeout", *(one.outcome for one in launches)}:
        return []  # it broke for being watched, so what it did not get to is unknown
    files = (folder / f"{rank}.sightings" for rank in range(case.ranks))
    return [msgspec.json.decode(file.read_bytes(), type=Sightings) for file in files if file.exists()]
