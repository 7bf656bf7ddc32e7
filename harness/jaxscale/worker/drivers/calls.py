"""Time the cases of one workload file, one after another in this process."""

from __future__ import annotations

import gc
import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from jaxscale.worker import faults
from jaxscale.worker.channel import Channel
from jaxscale.worker.drivers import peers
from jaxscale.worker.drivers.loading import load_workload
from jaxscale.worker.drivers.timed_call import TimedCall
from jaxscale.worker.probes import answers, usage
from jaxscale.worker.probes.hooks import Hooks
from jaxscale.worker.protocol import CpuTime, FirstCall, Overhead, Timings

_MOST_CALLS = 1000
_LONG_CALL_S = 10.0  # a second call this long stands for the rest, unless it compiled


class _Steady(NamedTuple):
    calls: list[float]
    cpu: CpuTime
    recompiles: float


def run_cases(channel: Channel) -> None:
    job, hooks, began = channel.job, Hooks(channel), time.perf_counter()
    channel.enter("import")
    try:
        # The file comes before JAX, because it may set flags that JAX reads only once.
        module = load_workload(job.path, job.declared)
        import jax
    except BaseException as error:
        faults.report(channel, error)
        os._exit(1)
    import_s = time.perf_counter() - began
    gc.freeze()  # keeps the collections between cases short
    timer = _Timer(channel, hooks, import_s)
    for index, (entry, params) in enumerate(zip(job.entries, job.params)):
        channel.case = index
        channel.enter("build")
        try:
            if index and hasattr(jax, "clear_caches"):
                jax.clear_caches()  # each first call must compile for itself
            build = getattr(module, entry, None)
            if not callable(build):
                raise faults.BadInput(f"{os.path.basename(job.path)} has no function {entry}")
            timer.measure(build, params, deadline=(time.perf_counter() if index else began) + job.timeout_s)
        except BaseException as error:
            faults.report(channel, error)
            if job.ranks > 1:
                os._exit(1)  # the other ranks would wait for this one for ever
    channel.enter("exit")


class _Timer:
    def __init__(self, channel: Channel, hooks: Hooks, import_s: float) -> None:
        self._channel, self._hooks, self._import_s = channel, hooks, import_s
        self._idle_heap = usage.heap_now()
        self._is_first = True

    def measure(self, build: Callable[..., Any], params: dict[str, Any], deadline: float) -> None:
        channel, hooks = self._channel, self._hooks
        # What earlier cases left behind is not this one's.
        inherited = 0 if self._is_first else usage.heap_now() - self._idle_heap
        usage.reset_peak()
        call = TimedCall(build, params)
        faults.require_platform(channel.job)
        if self._is_first:
            inherited = self._start_compiler()
        inputs = self._summary(call.args, "the summary of its arguments")

        peers.slowest(channel, 0.0)
        channel.enter("first call")
        cpu, compiles, cache_hits = usage.CpuClock(), hooks.compiles, hooks.cache_hits
        hooks.start_counting()
        first_s, result = call.first()
        steady, peak = _Steady([], cpu.per_call(1), 0.0), usage.heap_peak()
        compile_s = sum(hooks.stop_counting())
        compiles, cache_hits = hooks.compiles - compiles, hooks.cache_hits - cache_hits
        channel.send(usage.surroundings(hooks.own_xla_flags))
        channel.send(FirstCall(channel.case, first_s))

        self._check(call, result)
        outputs = self._summary(result, "the summary of its answer")
        del result
        usage.reset_peak()
        # A first call may warm something up, so it never stands in for the later ones, even if they do not fit.
        running_s = first_s - compile_s
        overrun_s = time.perf_counter() + 1.2 * running_s - deadline if running_s >= _LONG_CALL_S else 0.0
        if peers.slowest(channel, overrun_s) <= 0:
            steady, result = self._steady(call)
            peak = max(peak, usage.heap_peak())
            self._check(call, result)
        channel.send(
            Timings(
                case=channel.case,
                calls=steady.calls,
                first_call_s=first_s,
                overhead=Overhead(self._import_s, compile_s),
                cpu=steady.cpu,
                memory=max(peak - inherited, 0),
                compiles=compiles,
                cache_hits=cache_hits,
                recompiles=steady.recompiles,
                is_trivial=call.is_trivial,
                answer=None if inputs is None else {"inputs": inputs, "outputs": outputs},
            )
        )

    def _check(self, call: TimedCall, result: Any) -> None:
        self._channel.enter("check" if call.has_check else "the wait for the other ranks")
        peers.slowest(self._channel, 0.0)
        call.check(result)

    def _summary(self, tree: Any, phase: str) -> list[list[Any]] | None:
        if not self._channel.job.summarises_answers:
            return None
        self._channel.enter(phase)
        return answers.summarise(tree)

    def _start_compiler(self) -> int:
        """Pay XLA's one-time start here, or it would be charged to whichever case comes first. Returns its bytes."""
        import jax
        import numpy as np

        before = usage.heap_now()
        jax.jit(lambda x: x + 1)(np.float32(0)).block_until_ready()
        self._is_first = False
        return max(usage.heap_now() - before, 0)

    def _steady(self, call: TimedCall) -> tuple[_Steady, Any]:
        channel, budget_s = self._channel, self._channel.job.budget_s
        second, result = self._calls(call, 1, announce=True)
        estimate = peers.slowest(channel, second.calls[0])
        if estimate >= _LONG_CALL_S and not peers.slowest(channel, second.recompiles):
            return second, result
        del result
        if estimate < budget_s / 10:
            warm_up = [call.again()[0] for _ in range(min(int(budget_s / 10 / estimate), _MOST_CALLS // 10))]
            estimate = peers.slowest(channel, min(warm_up))
        # Every rank makes the same number of calls, since they may contain collectives.
        count = min(max(int(budget_s / estimate), 3 if estimate < 0.25 else 1), _MOST_CALLS)
        return self._calls(call, count, announce=estimate > 0.05)

    def _calls(self, call: TimedCall, count: int, *, announce: bool) -> tuple[_Steady, Any]:
        """`announce` tells the controller when each call begins, so that it can cut one short."""
        times, cpu, compiles, result = [], usage.CpuClock(), self._hooks.compiles, None
        for _ in range(count):
            if announce:
                self._channel.enter("timed calls")
            result = None  # two results at once would double the peak
            seconds, result = call.again()
            times.append(seconds)
        return _Steady(times, cpu.per_call(count), (self._hooks.compiles - compiles) / count), result
