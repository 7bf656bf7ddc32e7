"""Find what a call leaves behind each time that it is made."""

from __future__ import annotations

import tracemalloc
from collections.abc import Callable

from jaxscale.worker.probes import usage
from jaxscale.worker.probes.frames import Spot, is_own
from jaxscale.worker.probes.holdings import described, live_arrays
from jaxscale.worker.probes.recording import Leak

_LEAST_GROWTH = 1e6  # in each half of the calls; pools and caches settle below it
_LEAST_BYTES_A_CALL = 1e3
_STACK_DEPTH = 30


def leaks_of(call: Callable[[], object], count: int, anywhere: Callable[[float], float]) -> list[Leak]:
    """It makes `count` calls twice, and a leak shows both times. `anywhere` gives the largest value of all ranks."""
    heaps, arrays = [usage.heap_now()], [live_arrays()]
    for _ in range(2):
        for _ in range(count):
            call()
        heaps.append(usage.heap_now())
        arrays.append(live_arrays())
    found = []
    for spot, last in arrays[2].items():
        first, middle = (len(each.get(spot, ())) for each in arrays[:2])
        added = sum(size for _, size in last) - sum(size for _, size in arrays[0].get(spot, ()))
        if min(middle - first, len(last) - middle) >= count and added / (2 * count) >= _LEAST_BYTES_A_CALL:
            found.append(Leak(spot, described(last), added // (2 * count), 2 * count))
    growth = min(heaps[1] - heaps[0], heaps[2] - heaps[1])
    is_unexplained = not found and growth >= _LEAST_GROWTH
    spot = _largest_allocation(call) if anywhere(is_unexplained) else None
    return [Leak(spot, "", growth // count, 2 * count)] if is_unexplained else found


def _largest_allocation(call: Callable[[], object]) -> Spot | None:
    """Of those that outlive a call. Python and NumPy report theirs, and other native code does not."""
    tracemalloc.start(_STACK_DEPTH)
    call()
    before = tracemalloc.take_snapshot()
    call()
    grown = tracemalloc.take_snapshot().compare_to(before, "traceback")
    tracemalloc.stop()
    kept = sorted((one for one in grown if one.size_diff >= _LEAST_BYTES_A_CALL), key=lambda one: -one.size_diff)
    own = (frame for one in kept for frame in reversed(one.traceback) if is_own(frame.filename))
    return next((Spot(frame.filename, frame.lineno) for frame in own), None)
