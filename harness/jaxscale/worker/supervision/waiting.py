"""Tell a rank that is stuck inside JAX or MPI from one that works, sleeps or waits for input."""

from __future__ import annotations

import os
import select
import signal
import time

from jaxscale.worker.limits import read_text
from jaxscale.worker.probes.frames import is_own
from jaxscale.worker.protocol import BESIDE_A_THREAD, IN_A_FORK, ON_AN_ACCELERATOR
from jaxscale.worker.supervision import native, stacks

DUMP_SIGNAL = signal.SIGRTMIN + 5
PING_SIGNAL = signal.SIGRTMIN + 6
_BUSY_SHARE = 0.03  # of a core; heartbeat threads stay well below
_BYTES_OF_PROGRESS = 32e6  # between two looks; a rank that only polls touches a few pages


class Observer:
    def __init__(self, pid: int, stack_path: str, ping: int, has_peers: bool, on_accelerators: bool = False) -> None:
        self._pid, self._stack_path, self._ping, self._has_peers = pid, stack_path, ping, has_peers
        self._on_accelerators = on_accelerators
        self._times: dict[int, tuple[float, float]] = {}
        self._sampled = time.monotonic()
        self._ping_unanswered = False
        self._forks: dict[int, Observer] = {}

    def stuck_in(self) -> str | None:
        """Where the rank has been stuck since the last look, if it has."""
        busy = self._busy_threads()
        stays = (self._has_peers or self._on_accelerators) and self._stays_in_native_code()
        if stays and self._has_peers and self._only_in_mpi(busy):
            if native.touched_since_last_asked(self._pid) > _BYTES_OF_PROGRESS:
                return None  # a large collective, which moves its data
            return BESIDE_A_THREAD if self._has_a_thread_of_its_own() else "MPI"
        if stays and self._on_accelerators and self._is_in_a_call_of_jax():
            return ON_AN_ACCELERATOR
        if busy:
            return None
        return "JAX" if self._waits_for_jax() else IN_A_FORK if self._has_a_stuck_fork() else None

    def _has_a_thread_of_its_own(self) -> bool:
        threads = stacks.parse(self.dump_stacks()).values()
        return any(is_own(frame.file) for frames in threads if not stacks.is_main(frames) for frame in frames)

    def _is_in_a_call_of_jax(self) -> bool:
        """A wait for a device may spin, so processor time says nothing there."""
        with native.paused(self._pid, [self._pid]):
            main = native.position(self._pid, self._pid)
            callers = native.Libraries(self._pid).callers(main, 7) if main else []
        return 2 * sum(owner in ("jax", "accelerator") for owner in callers) > len(callers)

    def _has_a_stuck_fork(self) -> bool:
        """A fork has none of the threads that JAX had started, so it waits for them for ever."""
        own = read_text(f"/proc/{self._pid}/cmdline")
        forks = [pid for pid in native.children_of(self._pid) if read_text(f"/proc/{pid}/cmdline") == own]
        self._forks = {pid: self._forks.get(pid) or Observer(pid, self._stack_path, self._ping, False) for pid in forks}
        busy = [fork._busy_threads() for fork in self._forks.values()]
        return not any(busy) and any(fork._waits_for_jax() for fork in self._forks.values())

    def dump_stacks(self) -> str:
        if not native.handles(self._pid, DUMP_SIGNAL):
            return ""
        os.truncate(self._stack_path, 0)
        os.kill(self._pid, DUMP_SIGNAL)
        dump = ""
        for _ in range(25):
            time.sleep(0.02)
            previous, dump = dump, read_text(self._stack_path)
            if dump and dump == previous:
                break
        os.truncate(self._stack_path, 0)
        return dump

    def _busy_threads(self) -> list[int]:
        before, began = self._times, self._sampled
        self._times, self._sampled = native.thread_times(self._pid), time.monotonic()
        # Time spent queueing for a core counts: a starved thread is not stuck.
        wanted = {tid: sum(times) - sum(before.get(tid, (0.0,))) for tid, times in self._times.items()}
        return [tid for tid, seconds in wanted.items() if seconds > _BUSY_SHARE * (self._sampled - began)]

    def _stays_in_native_code(self) -> bool:
        """A loop of real messages is always inside MPI too, but it passes through Python between them."""
        if select.select([self._ping], [], [], 0)[0]:
            os.read(self._ping, 4096)
            self._ping_unanswered = False
        stayed = self._ping_unanswered
        if not stayed and native.handles(self._pid, PING_SIGNAL):
            os.kill(self._pid, PING_SIGNAL)
            self._ping_unanswered = True
        return stayed

    def _only_in_mpi(self, busy: list[int]) -> bool:
        libraries, tids = native.Libraries(self._pid), [self._pid, *busy]
        if "mpi" not in libraries.owners or (self._pid not in busy and native.waits_for_a_file(self._pid)):
            return False
        with native.paused(self._pid, tids):
            threads = [native.position(self._pid, tid) for tid in tids]
            return all(thread and libraries.callers(thread, 1) == ["mpi"] for thread in threads)

    def _waits_for_jax(self) -> bool:
        main, libraries = native.position(self._pid, self._pid), native.Libraries(self._pid)
        if (main and not main.on_futex) or "accelerator" in libraries.owners or "jax" not in libraries.owners:
            return False
        positions = [thread for tid in native.thread_ids(self._pid) if (thread := native.position(self._pid, tid))]
        waits = []
        for identifier, frames in stacks.parse(self.dump_stacks()).items():
            if stacks.is_main(frames):
                waits.append(_waits_for(frames, main, libraries))
            elif any(frame.in_jax for frame in frames):
                # A thread's identifier is an address just above its own stack.
                below = [thread for thread in positions if thread.stack_pointer < identifier]
                waits.append(_waits_for(frames, max(below, key=lambda t: t.stack_pointer, default=None), libraries))
        return "jax" in waits and "user" not in waits


def _waits_for(frames: list[stacks.Frame], thread: native.Thread | None, libraries: native.Libraries) -> str:
    """What an idle thread waits for: "jax", another "thread", or something of the "user"."""
    if thread and not thread.on_futex:
        return "user"
    inner = next((index for index, frame in enumerate(frames) if not frame.in_standard_library), 0)
    if frames[inner].in_jax:
        return "jax"
    if inner:
        joins = any(frame.function in ("join", "result") for frame in frames[:inner])
        return "thread" if joins and stacks.is_main(frames) else "user"
    # Methods of arrays and compiled functions are native, so the innermost Python frame is their caller's.
    callers = libraries.callers(thread, 7) if thread else []
    return "jax" if 2 * callers.count("jax") > len(callers) else "user"
