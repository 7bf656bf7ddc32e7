"""Watch one worker from outside: report how it ends or where it is stuck, and leave nothing of it running."""

from __future__ import annotations

import contextlib
import math
import os
import resource
import select
import signal
import time
from collections.abc import Callable

from jaxscale.worker import limits
from jaxscale.worker.channel import Channel
from jaxscale.worker.limits import read_text
from jaxscale.worker.protocol import Alive, Exit, Sample, Stacks, Stuck, Unseen
from jaxscale.worker.supervision import host, native, network
from jaxscale.worker.supervision.waiting import Observer

_TICK_S = 0.1
_SAMPLE_EVERY_S = 0.015
_MAP_EVERY_S = 0.4
LOOK_EVERY_S = 0.5
_QUIET_BEFORE_LOOKING_S = 1.0
_OUTPUT_KEPT = 4000
_BEAT_EVERY_S = 2.0
_LEAST_WAIT_FOR_CHILDREN_S = 5.0
_HELPERS_END_WITHIN_S = 0.05  # such as multiprocessing's, which wait for their parent to go


class Keeper:
    def __init__(self, channel: Channel, worker: int, output: int, ping: int) -> None:
        self._channel, self._worker, self._output = channel, worker, output
        self._observer = Observer(
            worker, channel.stack_path, ping, channel.job.ranks > 1, channel.job.waits_on_accelerators
        )
        self._tail = b""
        self._terminated = False
        self._starved = False
        self._stuck: str | None = None
        self._sent, self._quiet_since, self._looked = 0, time.monotonic(), 0.0
        self._samples: list[Sample] = []
        self._libraries: native.Libraries | None = None
        self._mapped, self._tick_s = 0.0, _SAMPLE_EVERY_S if channel.job.profiling else _TICK_S
        node, pid = channel.job.controller_host, channel.job.controller_pid
        self._controller = f"/proc/{pid}" if node == os.uname().nodename and os.path.exists(f"/proc/{pid}") else "/"
        self._next_beat = math.inf if node == os.uname().nodename else 0.0

    def keep(self) -> int:
        wake = self._listen_for_signals()
        self._channel.send(host.whereabouts(self._worker, self._channel))
        cpus = self._channel.job.cpus or limits.cpuset()
        kills, busy, began = host.memory_kills(), host.busy_seconds(cpus), time.monotonic()
        try:
            status = self._watch(wake)
            is_a_whole_run = status == 0 and self._channel.job.driver == "program"
            outlived_s = self._wait_for_children(time.monotonic() - began) if is_a_whole_run else 0.0
        finally:
            _end_descendants(self._beat)
        while select.select([self._output], [], [], 0)[0] and self._read_output():
            pass
        own = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
        last_word = Exit(
            at=time.time(),
            status=status,
            out_of_memory=self._starved or (status == -signal.SIGKILL and host.memory_kills() > kills),
            output=self._tail.decode(errors="replace"),
            stack=read_text(self._channel.stack_path),
            cpu_s=sum(usage.ru_utime + usage.ru_stime for usage in own),
            host_busy_s=host.busy_seconds(cpus) - busy,
            wall_s=time.monotonic() - began,
            samples=self._samples,
            outlived_s=outlived_s,
        )
        self._channel.send(last_word)
        # A launcher kills every rank as soon as one leaves, before the others have said where they were.
        if status is None:
            time.sleep(3 * _TICK_S)
        deadline = time.monotonic() + 5
        while not self._must_stop() and time.monotonic() < deadline:
            time.sleep(0.005)
        return 0

    def _listen_for_signals(self) -> int:
        wake_read, wake_write = os.pipe()
        os.set_blocking(wake_write, False)
        signal.set_wakeup_fd(wake_write)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: setattr(self, "_terminated", True))
        return wake_read

    def _watch(self, wake: int) -> int | None:
        """Return the worker's exit status, or None if it had to be stopped."""
        sources, ticked = [self._output, wake], 0.0
        while True:
            pid, status = os.waitpid(self._worker, os.WNOHANG)
            if pid:
                return os.waitstatus_to_exitcode(status)
            if self._terminated or time.monotonic() - ticked >= self._tick_s:
                ticked = time.monotonic()
                if self._must_stop():
                    if not os.path.isdir(self._channel.folder):
                        self._channel.send(Unseen(self._channel.folder))
                    elif self._channel.told_to_stop():
                        self._channel.send(Stacks(self._observer.dump_stacks()))
                    return None
                self._tick()
            for source in select.select(sources, [], [], self._tick_s)[0]:
                if source == wake:
                    os.read(wake, 4096)
                elif not self._read_output():
                    sources.remove(source)

    def _wait_for_children(self, ran_s: float) -> float | None:
        """For how long those that a program left behind ran on, or None if they do not end, like a server."""
        began = time.monotonic()
        with contextlib.suppress(ChildProcessError):
            while True:
                if os.waitpid(-1, os.WNOHANG)[0]:
                    continue
                if time.monotonic() - began > max(_LEAST_WAIT_FOR_CHILDREN_S, ran_s) or self._must_stop():
                    return None
                self._beat()
                if not select.select([self._output], [], [], 0)[0] or not self._read_output():
                    time.sleep(0.005)
        outlived_s = time.monotonic() - began
        return outlived_s if outlived_s > _HELPERS_END_WITHIN_S else 0.0

    def _must_stop(self) -> bool:
        return self._terminated or self._channel.told_to_stop() or not os.path.exists(self._controller)

    def _read_output(self) -> bool:
        data = os.read(self._output, 1 << 16)
        self._tail = (self._tail + data)[-_OUTPUT_KEPT:]
        return bool(data)

    def _tick(self) -> None:
        now = time.monotonic()
        if self._channel.bytes_sent() != self._sent or native.is_stopped(self._worker):  # it awaits its turn
            self._quiet_since = now
        if self._channel.job.profiling:
            self._sample()
        if host.is_exhausting_memory(self._worker):
            self._starved = True
            os.kill(self._worker, signal.SIGKILL)
        if now - self._quiet_since >= _QUIET_BEFORE_LOOKING_S and now - self._looked >= LOOK_EVERY_S:
            self._looked, stuck = now, self._observer.stuck_in()
            if stuck or self._stuck:
                self._channel.send(Stuck(stuck, network.unanswered(self._worker) if stuck else []))
            self._stuck = stuck
        self._beat()
        self._sent = self._channel.bytes_sent()

    def _beat(self) -> None:
        if time.monotonic() >= self._next_beat:
            self._next_beat = time.monotonic() + _BEAT_EVERY_S
            self._channel.send(Alive())

    def _sample(self) -> None:
        now = time.perf_counter()
        if not self._libraries or now - self._mapped > _MAP_EVERY_S:
            self._libraries, self._mapped = native.Libraries(self._worker), now
        running = native.running_threads(self._worker)
        with native.paused(self._worker, running):
            threads = {tid: native.position(self._worker, tid) for tid in {self._worker, *running}}
            owners = {tid: self._libraries.at_work(one, tid in running) for tid, one in threads.items() if one}
        self._samples.append(
            Sample(now, owners.get(self._worker, ""), [owners[tid] for tid in running if tid in owners])
        )


def _end_descendants(meanwhile: Callable[[], None]) -> None:
    """Orphans become our children, so killing children until none is left reaches every descendant."""
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for child in native.children_of(os.getpid()):
                    with contextlib.suppress(ProcessLookupError, PermissionError):
                        os.kill(child, signal.SIGKILL)
                meanwhile()
                time.sleep(0.005)
