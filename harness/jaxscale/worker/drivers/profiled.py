"""Make a call under the profiler, in place of timing it."""

from __future__ import annotations

import time

from jaxscale.worker.channel import Channel
from jaxscale.worker.drivers import peers
from jaxscale.worker.drivers.pending import Pending
from jaxscale.worker.drivers.timed_call import TimedCall
from jaxscale.worker.phases import Phase
from jaxscale.worker.probes import answers, frames
from jaxscale.worker.probes.leaks import leaks_of
from jaxscale.worker.probes.profile import SAMPLED, Profiler
from jaxscale.worker.watching.watcher import Watcher

_LEAK_CHECK_S = 0.1  # for each of its halves
_LONGEST_CALL_FOR_LEAKS_S = 0.6
_MOST_CALLS_FOR_LEAKS = 200
_BATCH_S = 0.02  # the ranks meet between two batches of calls


def profile_call(
    channel: Channel, profiler: Profiler | Watcher, call: TimedCall, pending: Pending, *, only_once: bool
) -> None:
    assert channel.job.profiling
    steady_s = 0.0 if only_once else channel.job.profiling.steady_s
    profiler.home, profiler.leaks = frames.here() or frames.definition_of(call.fn) or profiler.home, []
    with profiler.inside("first call" if steady_s else SAMPLED):
        _, result = call.first(pending)
    profiler.outputs = [frames.birth_of(leaf) for leaf in answers.arrays_in(result).values()]

    def again(section: str = "") -> float:
        nonlocal result
        result, args = None, call.next_args()
        with profiler.inside(section):
            seconds, result = call.again(args)
        return seconds

    if steady_s:
        channel.enter(Phase.TIMED_CALLS)
        call_s = peers.slowest(channel, again())
        if call_s < _LONGEST_CALL_FOR_LEAKS_S and isinstance(profiler, Profiler):
            count = min(max(int(_LEAK_CHECK_S / call_s), 1), _MOST_CALLS_FOR_LEAKS)
            profiler.leaks = leaks_of(again, count, lambda value: peers.slowest(channel, value))
        began = time.perf_counter()
        while peers.slowest(channel, time.perf_counter() - began) < steady_s:
            for _ in range(max(int(_BATCH_S / call_s), 1)):
                again(SAMPLED)
    profiler.finish()
    peers.slowest(channel, 0.0)  # the launch ends with the first rank that leaves
