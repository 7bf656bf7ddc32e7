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
from jaxscale.worker.drivers.timed_call import TimedCall
from jaxscale.worker.probes import answers
from jaxscale.worker.probes import usage as evidence
from jaxscale.worker.probes.hooks import Hooks

_MOST_CALLS = 1000
_LONG_CALL_S = 5.0  # a first call that runs this long beyond compiling is its own steady time


def run_cases(channel: Channel) -> None:
    hooks, began = Hooks(channel), time.perf_counter()
    channel.enter("import")
    try:
        # The file comes before JAX, because it may set flags that JAX reads only once.
        module = load_workload(channel.job["path"])
        import jax
    except BaseException as error:
        faults.report(channel, error)
        os._exit(1)
    import_s = time.perf_counter() - began
    gc.freeze()  # keeps the collections between cases short
    timer = _Timer(channel, hooks, import_s)
    for index, case in enumerate(channel.job["cases"]):
        channel.case = index
        channel.enter("build")
        try:
            if channel.case and hasattr(jax, "clear_caches"):
                jax.clear_caches()  # each first call must compile for itself
            build = getattr(module, case["entry"], None)
            if not callable(build):
                raise faults.BadInput(f"{os.path.basename(channel.job['path'])} has no function {case['entry']}")
            timer.measure(build, case["params"])
        except BaseException as error:
            faults.report(channel, error)
            if channel.job["ranks"] > 1:
                os._exit(1)  # the other ranks would wait for this one for ever
    channel.enter("exit")


class _Timer:
    def __init__(self, channel: Channel, hooks: Hooks, import_s: float) -> None:
        self._channel, self._hooks, self._import_s = channel, hooks, import_s
        self._idle_heap = evidence.heap_now()
        self._is_first = True

    def measure(self, build: Callable[..., Any], params: dict[str, Any]) -> None:
        channel, hooks = self._channel, self._hooks
        # What earlier cases left behind is not this one's.
        inherited = 0 if self._is_first else evidence.heap_now() - self._idle_heap
        evidence.reset_peak()
        call = TimedCall(build, params)
        faults.require_platform(channel.job)
        if self._is_first:
            inherited = self._start_compiler()
        inputs = answers.summarise(call.args) if channel.job["answers"] else None

        peers.slowest(channel, 0.0)
        channel.enter("first call")
        usage, compiled = evidence.Usage(), sum(hooks.compiled.values())
        hooks.start_counting()
        first_s, result = call.first()
        used, peak = usage.per_call(1), evidence.heap_peak()
        compile_s, compiles = sum(hooks.stop_counting().values()), sum(hooks.compiled.values()) - compiled
        first = {"first_call_s": first_s, "compile_s": compile_s, "compiles": compiles, "import_s": self._import_s}
        channel.send("ready", own_xla_flags=hooks.own_xla_flags, **evidence.surroundings())
        channel.send("partial", case=channel.case, **first)

        channel.enter("check")
        running_s = peers.slowest(channel, first_s - compile_s)
        call.check(result)
        answer = None if inputs is None else {"inputs": inputs, "outputs": answers.summarise(result)}
        del result
        evidence.reset_peak()
        if running_s >= _LONG_CALL_S and compile_s < first_s / 4:
            steady = {"calls": [first_s - compile_s], **used}
        else:
            steady, result = self._steady(call)
            peak = max(peak, evidence.heap_peak())
            channel.enter("check")
            peers.slowest(channel, 0.0)
            call.check(result)
        channel.send("result", case=channel.case, memory=max(peak - inherited, 0), answer=answer, **first, **steady)

    def _start_compiler(self) -> int:
        """Pay XLA's one-time start here, or it would be charged to whichever case comes first. Returns its bytes."""
        import jax
        import numpy as np

        before = evidence.heap_now()
        jax.jit(lambda x: x + 1)(np.float32(0)).block_until_ready()
        self._is_first = False
        return max(evidence.heap_now() - before, 0)

    def _steady(self, call: TimedCall) -> tuple[dict[str, Any], Any]:
        channel, budget_s = self._channel, self._channel.job["budget_s"]
        channel.enter("timed calls")
        usage, compiled = evidence.Usage(), sum(self._hooks.compiled.values())
        seconds, result = call.again()
        times, used = [seconds], usage.per_call(1)
        estimate = peers.slowest(channel, seconds)
        if estimate < budget_s / 10:
            warm_up = [call.again()[0] for _ in range(min(int(budget_s / 10 / estimate), _MOST_CALLS // 10))]
            estimate = peers.slowest(channel, min(warm_up))
        # Every rank makes the same number of calls, since they may contain collectives.
        count = min(max(int(budget_s / estimate), 3 if estimate < 0.25 else 1), _MOST_CALLS)
        if estimate < 1.0:
            times, usage, compiled = [], evidence.Usage(), sum(self._hooks.compiled.values())
            for _ in range(count):
                if estimate > 0.05:
                    channel.enter("timed calls")
                result = None  # two results at once would double the peak
                seconds, result = call.again()
                times.append(seconds)
            used = usage.per_call(count)
        recompiles = (sum(self._hooks.compiled.values()) - compiled) / len(times)
        return {"calls": times, "recompiles": recompiles, **used}, result
