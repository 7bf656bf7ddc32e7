"""Time the cases of one workload file, one after another in this process."""

from __future__ import annotations

import gc
import os
import time
from collections.abc import Callable
from typing import Any

from jaxscale.worker import faults
from jaxscale.worker.channel import Channel
from jaxscale.worker.drivers import peers
from jaxscale.worker.drivers.loading import load_workload
from jaxscale.worker.drivers.steady import LONG_CALL_S, SteadyCalls
from jaxscale.worker.drivers.timed_call import TimedCall
from jaxscale.worker.drivers.turns import Turns
from jaxscale.worker.probes import answers, usage
from jaxscale.worker.probes.hooks import Hooks
from jaxscale.worker.protocol import FirstCall, Overhead, Timings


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
    turns = Turns(channel)
    timer = _Timer(channel, hooks, turns, import_s)
    for index, (entry, params) in enumerate(zip(job.entries, job.params)):
        channel.case = index
        turns.wait("build")
        channel.enter("build")
        deadline = time.perf_counter() - turns.rested_s + job.timeout_s - (0 if index else import_s)
        try:
            if index and hasattr(jax, "clear_caches"):
                jax.clear_caches()  # each first call must compile for itself
            build = getattr(module, entry, None)
            if not callable(build):
                raise faults.BadInput(f"{os.path.basename(job.path)} has no function {entry}")
            timer.measure(build, params, deadline)
        except BaseException as error:
            faults.report(channel, error)
            if job.ranks > 1:
                os._exit(1)  # the other ranks would wait for this one for ever
    turns.wait("exit")  # exiting takes processor time too
    channel.enter("exit")


class _Timer:
    def __init__(self, channel: Channel, hooks: Hooks, turns: Turns, import_s: float) -> None:
        self._channel, self._hooks, self._turns, self._import_s = channel, hooks, turns, import_s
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
        used, peak = cpu.per_call(1), usage.heap_peak()
        compile_s = sum(hooks.stop_counting())
        compiles, cache_hits = hooks.compiles - compiles, hooks.cache_hits - cache_hits
        channel.send(usage.surroundings(hooks.own_xla_flags))
        channel.send(FirstCall(channel.case, first_s))

        self._check(call, result)
        outputs = self._summary(result, "the summary of its answer")
        del result
        usage.reset_peak()
        timings = Timings(
            case=channel.case,
            calls=[],
            first_call_s=first_s,
            overhead=Overhead(self._import_s, compile_s),
            cpu=used,
            memory=0,
            compiles=compiles,
            cache_hits=cache_hits,
            recompiles=0.0,
        )
        # A first call may warm something up, so it never stands in for the later ones, even if they do not fit.
        running_s, left_s = first_s - compile_s, deadline + self._turns.rested_s - time.perf_counter()
        if peers.slowest(channel, 1.2 * running_s - left_s if running_s >= LONG_CALL_S else 0.0) <= 0:
            steady = SteadyCalls(channel, hooks, self._turns, call)
            timings = steady.time(timings)
            peak = max(peak, usage.heap_peak())
            self._check(call, steady.last_result)
        answer = None if inputs is None else {"inputs": inputs, "outputs": outputs}
        channel.send(timings._replace(memory=max(peak - inherited, 0), is_trivial=call.is_trivial, answer=answer))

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
