"""Read XLA's trace, and find when each operation in it really began and ended."""

import bisect
import gzip
from collections import defaultdict, deque
from collections.abc import Container, Iterator, Mapping
from pathlib import Path

import msgspec

from jaxscale.measure.compiled.hlo import COLLECTIVES
from jaxscale.worker.probes.recording import Window

Key = tuple[str, str]  # an operation's module, and its name

_DISPATCH_US = 30.0  # a gap this short after an operation is spent on starting the next
_ENDED = "end: "
_RUNS_ELSEWHERE = ("dot", "convolution", *COLLECTIVES)


class _Arguments(msgspec.Struct, omit_defaults=True):
    hlo_module: str = ""
    hlo_op: str = ""
    name: str = ""  # of a process


class Event(msgspec.Struct, gc=False):
    """One span of a trace, in microseconds."""

    name: str = ""
    ph: str = ""
    ts: float = 0.0
    dur: float = 0.0
    pid: int = 0
    tid: int = 0
    args: _Arguments | None = None
    is_a_kernel: bool = False  # it ran on a GPU

    @property
    def module(self) -> str:
        return self.args.hlo_module if self.args else ""

    @property
    def key(self) -> Key:
        """A GPU's event has the name of its kernel."""
        return self.module, (self.args.hlo_op if self.args and not self.name.startswith(_ENDED) else "") or self.name


class _Trace(msgspec.Struct):
    traceEvents: list[Event]


class _Thread:
    """The times at which one thread ran operations. They are added in order."""

    def __init__(self) -> None:
        self._ends: list[float] = []
        self._starts: list[float] = []
        self._busy_before = [0.0]

    def add(self, start: float, end: float) -> None:
        start = max(start, self._ends[-1]) if self._ends else start
        if end > start:
            self._starts.append(start)
            self._ends.append(end)
            self._busy_before.append(self._busy_before[-1] + end - start)

    def busy_until(self, moment: float) -> float:
        begun = bisect.bisect(self._starts, moment)
        return self._busy_before[begun] - max(self._ends[begun - 1] - moment, 0.0) if begun else 0.0


def events_in(window: Window) -> list[Event]:
    files = Path(window.folder).rglob("*.trace.json.gz")
    traces = (msgspec.json.decode(gzip.decompress(file.read_bytes()), type=_Trace) for file in files)
    return sorted((event for trace in traces for event in _spans_in(trace)), key=lambda one: one.ts)


def _spans_in(trace: _Trace) -> Iterator[Event]:
    gpus = {one.pid for one in trace.traceEvents if one.ph == "M" and one.args and "/device:GPU" in one.args.name}
    for event in (one for one in trace.traceEvents if one.ph == "X"):
        event.is_a_kernel = event.pid in gpus
        yield event


def spans_of(events: list[Event], kinds: Mapping[Key, str]) -> Iterator[tuple[Key, float, float]]:
    """The start and end of each run of the operations whose kinds are given.

    One that hands its work to other threads returns early, and the last of those threads marks its end. That thread
    first runs the operations that were waiting for it, so their time is taken off.
    """
    marks: dict[str, deque[Event]] = defaultdict(deque)
    for event in events:
        if event.name.startswith(_ENDED):
            marks[event.name.removeprefix(_ENDED)].append(event)
    own, has_marks = [event for event in events if event.key in kinds], bool(marks)
    returns, threads = _returns(own), defaultdict[int, _Thread](_Thread)
    for event, returned in zip(own, returns, strict=True):
        threads[event.tid].add(event.ts, returned)
    for index, (event, end) in enumerate(zip(own, returns, strict=True)):
        later = marks[event.name]
        while later and later[0].ts < event.ts:
            later.popleft()
        if later:
            mark = later.popleft()
            if mark.ts > end:
                end = mark.ts - (threads[mark.tid].busy_until(mark.ts) - threads[mark.tid].busy_until(end))
        elif not has_marks and kinds[event.key] in _RUNS_ELSEWHERE and index + 1 < len(own):
            end = max(end, own[index + 1].ts)
        yield event.key, event.ts, end


def spans_on_a_gpu(events: list[Event], keys: Container[Key]) -> Iterator[tuple[Key, float, float]]:
    """An operation has its kernels' time. The host's time in starting it counts only while no kernel runs."""
    own, gpu = [event for event in events if event.key in keys], _Thread()
    for kernel in (event for event in own if event.is_a_kernel):
        gpu.add(kernel.ts, kernel.ts + kernel.dur)
    for event in own:
        end = event.ts + event.dur
        hidden = 0.0 if event.is_a_kernel else gpu.busy_until(end) - gpu.busy_until(event.ts)
        yield event.key, event.ts + hidden, end


def _returns(operations: list[Event]) -> list[float]:
    """When the thread that started each operation was done with it."""
    next_starts: dict[int, float] = {}
    ends = []
    for event in reversed(operations):
        end, next_start = event.ts + event.dur, next_starts.get(event.tid, 0.0)
        ends.append(next_start if 0 < next_start - end < _DISPATCH_US else end)
        next_starts[event.tid] = event.ts
    return ends[::-1]
