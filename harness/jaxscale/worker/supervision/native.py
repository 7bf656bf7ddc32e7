"""Look at another process from outside, through /proc: its threads, and which library each one is in."""

from __future__ import annotations

import bisect
import contextlib
import ctypes
import os
import platform
import re
import signal
import struct
import time
from collections.abc import Iterator
from typing import NamedTuple

from jaxscale.worker.limits import read_text

_FUTEX = {"x86_64": 202, "aarch64": 98, "ppc64le": 221}.get(platform.machine())
# A wait with a time limit goes on under this number once the process has been paused.
_RESUMED = {"x86_64": 219, "aarch64": 128, "ppc64le": 0}.get(platform.machine())
# The system calls in which a thread waits for another: futex, poll, select, epoll, sleeping and yielding.
_WAITS = {
    "x86_64": {7, 23, 24, 35, 202, 219, 230, 232, 270, 271, 281},
    "aarch64": {22, 72, 73, 98, 101, 115, 124, 128},
    "ppc64le": {0, 142, 158, 162, 167, 221, 238, 248, 280, 281, 303},
}.get(platform.machine(), set())
# Only the end of a path counts, since an environment's own folder may have any of these names.
_OWNERS = (
    ("system", r"/(libc|libm|libpthread|libstdc\+\+|libgcc_s|librt|ld-linux)[-.][^/]*$|\[vdso\]"),
    ("mpi", r"/(lib(mpi|open-pal|open-rte|pmi|uc[pstm]|fabric|mca_|event|psm)|mca_|mpi4py/MPI\.)[^/]*$|-fi\.so$"),
    ("blas", r"/[^/]*(blas|lapack|mkl|blis|libg?omp|libiomp)[^/]*$"),
    ("accelerator", r"/lib(cuda|tpu|amdhip64)\.so[^/]*$"),  # libcudart loads on the CPU too
    ("jax", r"/(jaxlib|jax_plugins)/((?!lib/)\w+/)*[^/]+\.so$"),
)


class Thread(NamedTuple):
    """Where a thread stands that is not running."""

    system_call: int  # -1 outside any
    stack_pointer: int
    program_counter: int

    @property
    def on_futex(self) -> bool:
        return self.system_call == _FUTEX

    @property
    def in_another_call(self) -> bool:
        """A system call, but no wait for another thread: it sleeps, reads or writes."""
        return self.system_call not in (-1, _FUTEX, _RESUMED)


def _prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def signal_when_parent_dies(number: int) -> None:
    _prctl(1, int(number))  # PR_SET_PDEATHSIG


def adopt_orphans() -> None:
    _prctl(36, 1)  # PR_SET_CHILD_SUBREAPER


def thread_ids(pid: int) -> list[int]:
    try:
        return [int(name) for name in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


def stat_fields(path: str) -> list[str]:
    """The fields of a stat file from the state on."""
    return read_text(path).rpartition(")")[2].split()


def thread_times(pid: int) -> dict[int, tuple[float, float]]:
    """Each thread's seconds on a core and seconds waiting for one."""
    times = {}
    for tid in thread_ids(pid):
        if fields := read_text(f"/proc/{pid}/task/{tid}/schedstat").split():
            times[tid] = (int(fields[0]) / 1e9, int(fields[1]) / 1e9)
        elif fields := stat_fields(f"/proc/{pid}/task/{tid}/stat"):
            times[tid] = ((int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"), 0.0)
    return times


def running_threads(pid: int) -> list[int]:
    return [tid for tid in thread_ids(pid) if stat_fields(f"/proc/{pid}/task/{tid}/stat")[:1] == ["R"]]


def is_stopped(pid: int) -> bool:
    return stat_fields(f"/proc/{pid}/stat")[:1] == ["T"]


def children_of(pid: int) -> list[int]:
    if os.path.exists(
        f"/proc/{pid}/task/{pid}/children"
    ):  # not every kernel has it, and a large node has many processes
        return [int(one) for tid in thread_ids(pid) for one in read_text(f"/proc/{pid}/task/{tid}/children").split()]
    everyone = [name for name in os.listdir("/proc") if name.isdigit()]
    return [int(name) for name in everyone if stat_fields(f"/proc/{name}/stat")[1:2] == [str(pid)]]


def descendants_of(pid: int) -> list[int]:
    """Those that have not ended."""
    living = [child for child in children_of(pid) if stat_fields(f"/proc/{child}/stat")[:1] != ["Z"]]
    return [one for child in living for one in (child, *descendants_of(child))]


def touched_since_last_asked(pid: int) -> int:
    """The bytes of writable memory that the process has used. A library's pages count other processes' use too."""
    spans = re.findall(r"^\w+-\w+ .w.*?^Referenced: +(\d+)", read_text(f"/proc/{pid}/smaps"), re.M | re.S)
    try:
        with open(f"/proc/{pid}/clear_refs", "w") as file:
            file.write("1")
    except OSError:
        return 0
    return 1024 * sum(map(int, spans))


def handles(pid: int, number: int) -> bool:
    """Whether the signal is safe to send: after an exec, or while Python shuts down, it would kill."""
    caught = re.search(r"SigCgt:\s+(\w+)", read_text(f"/proc/{pid}/status"))
    return bool(caught and int(caught.group(1), 16) >> (number - 1) & 1)


def position(pid: int, tid: int) -> Thread | None:
    fields = read_text(f"/proc/{pid}/task/{tid}/syscall").split()
    if len(fields) < 3:
        return None
    return Thread(int(fields[0]), int(fields[-2], 16), int(fields[-1], 16))


def waits_for_a_file(pid: int) -> bool:
    """Whether the main thread is blocked in input or output, other than on a socket, where a peer would be awaited."""
    fields = read_text(f"/proc/{pid}/syscall").split()
    if len(fields) <= 3 or int(fields[0]) in _WAITS:
        return False
    try:
        return not os.readlink(f"/proc/{pid}/fd/{int(fields[1], 16)}").startswith("socket:")
    except OSError:  # its first argument is no descriptor, as when it opens a file
        return True


@contextlib.contextmanager
def paused(pid: int, tids: list[int]) -> Iterator[None]:
    """The kernel says where a thread is only while it is off its core."""
    os.kill(pid, signal.SIGSTOP)
    try:
        deadline = time.monotonic() + 2  # a thread stops only once it gets a core, for which many may queue
        while set(running_threads(pid)) & set(tids) and time.monotonic() < deadline:
            time.sleep(0.0005)
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


class Libraries:
    """The executable code of a process, by owner."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._spans = []
        # Writable memory is left out: one library, such as jaxlib 0.5.1's, can make every stack executable.
        for start, end, path in re.findall(
            r"^(\w+)-(\w+) .-x. \S+ \S+ \S+ *(.*)$", read_text(f"/proc/{pid}/maps"), re.M
        ):
            owner = next((name for name, pattern in _OWNERS if re.search(pattern, path)), "other" if path else "jit")
            self._spans.append((int(start, 16), int(end, 16), owner))
        self.owners = {owner for _, _, owner in self._spans}

    def callers(self, thread: Thread, count: int) -> list[str]:
        """The owners of the innermost code outside the system's libraries.

        The stack is scanned for code addresses rather than unwound, so any one of them may be stale.
        """
        addresses = [thread.program_counter]
        with contextlib.suppress(OSError, OverflowError), open(f"/proc/{self._pid}/mem", "rb", buffering=0) as memory:
            words = os.pread(memory.fileno(), 4096, thread.stack_pointer)
            addresses += struct.unpack(f"{len(words) // 8}Q", words[: len(words) // 8 * 8])
        owners = (self._owner(address) for address in addresses)
        return [owner for owner in owners if owner not in ("", "system")][:count]

    def at_work(self, thread: Thread, is_running: bool) -> str:
        """The innermost owner. JAX and BLAS never sleep or read as they compute, so there their address is stale."""
        owner = "".join(self.callers(thread, 1))
        return "other" if owner in ("jax", "jit", "blas") and thread.in_another_call and not is_running else owner

    def _owner(self, address: int) -> str:
        index = bisect.bisect(self._spans, (address + 1,)) - 1
        return self._spans[index][2] if index >= 0 and address < self._spans[index][1] else ""
