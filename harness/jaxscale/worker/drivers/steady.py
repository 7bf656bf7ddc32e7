"""Time a call once it has warmed up: in a plain loop, and in bursts that alternate with the other side's."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from jaxscale.worker.channel import Channel
from jaxscale.worker.drivers import peers
from jaxscale.worker.drivers.plain_loop import PlainLoop
from jaxscale.worker.drivers.timed_call import TimedCall
from jaxscale.worker.drivers.turns import Turns
from jaxscale.worker.phases import Phase
from jaxscale.worker.probes import usage
from jaxscale.worker.probes.hooks import Hooks
from jaxscale.worker.probes.state import keeps_no_state
from jaxscale.worker.protocol import IF_IT_KEEPS_STATE, Timings

LONG_CALL_S = 10.0  # a second call this long stands for the rest, unless it compiled
_COSTLY_SET_UP_S = 0.25  # before every call, which makes each burst dear
_BURSTS_AFTER_COSTLY_SET_UPS = 4
_MOST_CALLS = 1000
_MOST_WARM_UP_CALLS = 100
_ANNOUNCED_CALL_S = 0.05
# A leak that a plain loop would report takes over half a megabyte in every look. The allocator's pools soon settle.
_LOOKS_FOR_A_LEAK = 5
_LOOK_FOR_A_LEAK_S = 0.03
_LEAST_CALLS_IN_A_LOOK = 3
_LEAK_BYTES = 3e5


class SteadyCalls:
    """Every rank makes the same number of calls, since they may contain collectives."""

    def __init__(self, channel: Channel, hooks: Hooks, turns: Turns, call: TimedCall) -> None:
        self._channel, self._hooks, self._turns, self._call = channel, hooks, turns, call
        self.last_result: Any = None
        self._set_up_s = 0.0  # around each call: it is not timed, but leaves room for fewer calls
        self._most_bursts = _MOST_CALLS
        self._start_counting()

    def time(self, timings: Timings, left_s: float, with_the_state: Callable[[Timings], Timings]) -> Timings:
        """Complete `timings`. `with_the_state` adds the memory and the answer, which depend on the calls so far."""
        channel, job = self._channel, self._channel.job
        self._make(1, announce=True)
        estimate, so_far = peers.slowest(channel, self._times[0] + self._set_up_s), self._counted(timings)
        if estimate >= LONG_CALL_S and not peers.slowest(channel, so_far.recompiles):
            return with_the_state(self._in_bursts(timings, estimate, so_far))
        if self._call.consumes and peers.slowest(channel, self._set_up_s - self._times[0]) >= _COSTLY_SET_UP_S:
            self._most_bursts = _BURSTS_AFTER_COSTLY_SET_UPS
        loop_calls, loop_ends = job.loop_calls[channel.case], time.perf_counter() + (left_s - estimate) / 2
        if loop_calls == IF_IT_KEEPS_STATE:
            timings = timings._replace(is_stateless=self._is_stateless(loop_ends))
            loop_calls = 0 if timings.is_stateless else None
        if loop_calls != 0:
            looped = self._in_a_loop(timings, loop_calls, loop_ends - time.perf_counter())
            return self._after_a_loop(with_the_state(looped), so_far)
        if estimate < job.burst_s:
            warm_up = self._make(min(int(job.burst_s / estimate), _MOST_WARM_UP_CALLS), announce=False)
            estimate = peers.slowest(channel, min(warm_up) + self._set_up_s)
        self._start_counting()
        return with_the_state(self._in_bursts(timings, estimate, so_far))

    def _is_stateless(self, deadline: float) -> bool:
        """JAX itself may still leak or compile in each call, which a few of them show, if there is time for them."""
        call = self._call
        is_proven = not call.consumes and keeps_no_state(call.fn, call.args, self.last_result)
        usage.reset_peak()
        if peers.slowest(self._channel, not is_proven):
            return False
        for _ in range(_LOOKS_FOR_A_LEAK):
            before, estimate_s = usage.resident_bytes(), peers.slowest(self._channel, min(self._times))
            calls = max(int(_LOOK_FOR_A_LEAK_S / estimate_s), _LEAST_CALLS_IN_A_LOOK)
            if peers.slowest(self._channel, time.perf_counter() + calls * estimate_s > deadline):
                return False
            self._make(calls, announce=estimate_s > _ANNOUNCED_CALL_S)
            if peers.slowest(self._channel, usage.resident_bytes() - before) < _LEAK_BYTES:
                return not peers.slowest(self._channel, self._compiles)
        return False

    def _in_a_loop(self, timings: Timings, calls: int | None, limit_s: float) -> Timings:
        self._start_counting()
        loop, stolen_s = PlainLoop(self._channel, self._call_once, limit_s), usage.stolen_seconds()
        loop.run(calls)
        has_background = bool(peers.slowest(self._channel, usage.has_background()))
        return self._counted(timings)._replace(
            loop=loop.times,
            loop_growth=loop.late_growth,
            loop_stolen_s=usage.stolen_seconds() - stolen_s,
            has_background=has_background,
        )

    def _after_a_loop(self, looped: Timings, so_far: Timings) -> Timings:
        """A thread's waits would pass while its side is stopped, so a program that has one makes no bursts."""
        assert looped.loop
        if looped.has_background or self._turns.is_alone:
            return looped
        estimate = peers.slowest(self._channel, min(looped.loop) + self._set_up_s)
        self._start_counting()
        bursts = self._in_bursts(looped, estimate, so_far)
        return looped._replace(calls=bursts.calls, calls_per_burst=bursts.calls_per_burst, took_turns=bursts.took_turns)

    def _in_bursts(self, timings: Timings, estimate_s: float, so_far: Timings) -> Timings:
        """With no other side to take turns with, the bursts follow each other."""
        channel, job, announce = self._channel, self._channel.job, estimate_s > _ANNOUNCED_CALL_S
        per_burst, bursts = min(max(int(job.burst_s / estimate_s), 1), _MOST_CALLS // 10), len(self._times)
        while bursts < self._most_bursts and self._turns.wait(
            "burst", bursts, sum(self._times), None if bursts > 1 else so_far
        ):
            peers.line_up(channel)
            if per_burst > 1:
                self._call_once()  # the other side has had the caches
            self._make(per_burst, announce=announce)
            bursts += 1
        took_turns = bool(self._times) and not self._turns.is_alone
        if not self._times:
            count = min(max(int(job.budget_s / estimate_s), 3 if estimate_s < 0.25 else 1), _MOST_CALLS)
            peers.line_up(channel)
            self._make(count, announce=announce)
        return self._counted(timings)._replace(calls_per_burst=per_burst, took_turns=took_turns)

    def _start_counting(self) -> None:
        self._times: list[float] = []
        self._calls, self._cpu, self._compiles = 0, usage.CpuClock(), 0

    def _make(self, count: int, *, announce: bool) -> list[float]:
        """`announce` tells the controller when each call begins, so that it can cut one short."""
        times = []
        for _ in range(count):
            times.append(self._call_once(announce=announce))
        self._times += times
        return times

    def _call_once(self, *, announce: bool = False) -> float:
        self.last_result = None  # two results at once would double the peak
        if announce and self._call.consumes:
            self._channel.enter(Phase.CALL_SET_UP)
        began, args = time.perf_counter(), self._call.next_args()
        compiles = self._hooks.compiles
        if announce:
            self._channel.enter(Phase.TIMED_CALLS)
        seconds, self.last_result = self._call.again(args)
        self._set_up_s = max(time.perf_counter() - began - seconds, 0.0)
        self._calls += 1
        self._compiles += self._hooks.compiles - compiles
        return seconds

    def _counted(self, timings: Timings) -> Timings:
        recompiles = self._compiles / self._calls
        return timings._replace(calls=list(self._times), cpu=self._cpu.per_call(self._calls), recompiles=recompiles)
