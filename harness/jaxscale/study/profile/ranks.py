"""Join what one rank recorded: Python's stacks, the keeper's native ones, JAX's compilations and XLA's trace."""

import bisect
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

from jaxscale.measure.compiled.hlo import COLLECTIVES, FREE, Module
from jaxscale.study.profile import costs
from jaxscale.study.profile.costs import Cost, scaled, total
from jaxscale.study.profile.operations import Operations, operations_in
from jaxscale.study.profile.spans import Event, events_in
from jaxscale.worker.drivers.pending import is_marker
from jaxscale.worker.probes.profile import SAMPLED, STARTING_DEVICES
from jaxscale.worker.probes.recording import Activity, Compilation, Recording, Stretch
from jaxscale.worker.protocol import Sample

_MAY_BE_COMPILED = ("jax", "jit", "accelerator")  # the libraries that a thread runs or waits for XLA in
_ONLY_WAITS = 0.8  # of the samples in XLA; dispatching small operations has about half of them in Python
_LEAST_TAIL_S = 0.05
_NATIVE = {"blas": "BLAS", "mpi": "MPI"}


class RankProfile:
    def __init__(self, recording: Recording, samples: Sequence[Sample], modules: Sequence[Module]) -> None:
        self.recording, self.samples, self._modules = recording, samples, modules

    @cached_property
    def events(self) -> list[list[Event]]:
        return [events_in(window) for window in self.recording.windows]

    @cached_property
    def running(self) -> list[Cost]:
        """The sampled time, apart from compiling."""
        recording, seconds = self.recording, defaultdict[int, float](float)
        for stretch in self._stretches:
            seconds[stretch.activity] += stretch.end - stretch.start
        python = [self._cost_of(index, spent) for index, spent in seconds.items()]
        if not self._has_compiled_code:
            return python
        (operations, busy_s, _), stood_for = self._traced
        waiting = [
            cost._replace(amount=(stood_for[index] if operations else cost.amount) * self._in_xla(index))
            for index, cost in zip(seconds, python, strict=True)
        ]
        called_back_s = sum(spent for index, spent in seconds.items() if recording.activities[index].is_a_callback)
        if not operations:
            compiled = [cost._replace(op=costs.COMPILED, part=costs.COMPILED, is_opaque=True) for cost in waiting]
        else:
            operations = _without_callbacks(scaled(operations, busy_s), called_back_s)
            compiled = scaled(operations, min(total(operations), total(waiting)))
        taken = total(compiled) / total(waiting) if total(waiting) else 0.0
        left = [
            cost._replace(amount=cost.amount - taken * wait.amount) for cost, wait in zip(python, waiting, strict=True)
        ]
        return [cost for cost in (*compiled, *left) if cost.amount > 0]

    def scaled_to(self, running: list[Cost], call_s: float) -> list[Cost]:
        """For one call that took so long without the profiler. That slows the host, and not a GPU's kernels."""
        compiled_s = total([cost for cost in running if cost.part == costs.COMPILED])
        kernels_s = min(self._traced[0].kernels_s, compiled_s) if compiled_s else 0.0
        if not 0 < kernels_s < total(running):
            return scaled(running, call_s)
        of_host = min(max(call_s * self.recording.calls - kernels_s, 0.0) / (total(running) - kernels_s), 1.0)
        of_compiled = (kernels_s + of_host * (compiled_s - kernels_s)) / compiled_s
        weighed = (
            cost._replace(amount=cost.amount * (of_compiled if cost.part == costs.COMPILED else of_host))
            for cost in running
        )
        return scaled([cost for cost in weighed if cost.amount], call_s)

    @cached_property
    def _traced(self) -> tuple[Operations, defaultdict[int, float]]:
        parts, stood_for = self._weighted_events()
        return operations_in(parts, self._modules, self.recording.home), stood_for

    def _weighted_events(self) -> tuple[list[tuple[list[Event], float]], defaultdict[int, float]]:
        """The parts of the trace with how many times each counts, and the seconds of each activity that they stand for.

        A window ends early when operations fill it. Its last part then stands for the untraced time after it too,
        while the program does the same or only waits for XLA.
        """
        windows, parts, stood_for = self.recording.windows, [], defaultdict[int, float](float)
        untils = [*(one.start for one in windows[1:]), math.inf]
        for window, events, until in zip(windows, self.events, untils, strict=False):
            later = self._seconds_between(window.end, until)
            others = (one.end for one in self._stretches if one.end < window.end and one.activity not in later)
            split = max(window.start, min(max(others, default=0.0), window.end - _LEAST_TAIL_S))
            head, tail = self._seconds_between(window.start, split), self._seconds_between(split, window.end)
            alike = {index: spent for index, spent in later.items() if index in tail or self._only_waits(index)}
            at = bisect.bisect(events, 1e6 * (split - window.start), key=lambda one: one.ts) if alike and tail else 0
            parts += [(events[:at], 1.0), (events[at:], 1 + sum(alike.values()) / sum(tail.values()) if tail else 1.0)]
            for index, spent in (*head.items(), *tail.items(), *alike.items()):
                stood_for[index] += spent
        return parts, stood_for

    def _seconds_between(self, start: float, end: float) -> dict[int, float]:
        seconds = defaultdict[int, float](float)
        for one in self._stretches:
            if (overlap := min(one.end, end) - max(one.start, start)) > 0:
                seconds[one.activity] += overlap
        return seconds

    def _only_waits(self, index: int) -> bool:
        return self._in_xla(index) >= _ONLY_WAITS

    def compiling(self, section: str = SAMPLED) -> list[Cost]:
        """Each step's own time. A function that compiles once is placed at its definition, and others at their call."""
        steps = [one for one in self.recording.compilations if one.section == section]
        repeated = {(one.function, one.definition or one.call) for one in steps if one.change}
        found = []
        for one in _outermost(steps):
            is_repeated = (one.function, one.definition or one.call) in repeated
            spot = (one.call or one.definition) if is_repeated else (one.definition or one.call)
            name = one.function if spot == one.definition else ""
            op = one.step if name else f"{one.step} {one.function}"
            found.append(Cost(one.end - one.start, spot or self.recording.home, op, one.step, name))
        return found

    def holding(self, devices: int) -> list[Cost]:
        """Bytes by line: the most that the arrays alive, a compiled program or a rise of the process put there."""
        home, found = self.recording.home, []
        for one in self.recording.at_peak:
            if one.what != "import" and (one.activity is None or self._in_xla(one.activity) < 0.5):
                found.append(Cost(one.bytes, one.spot or home, one.what or "native memory", costs.PYTHON))
        for module in self._modules:
            buffers = (
                one for one, _ in module.steps.values() if one.opcode not in (*FREE, "while", "call", "conditional")
            )
            found += (
                Cost(one.bytes * devices, module.spot(one) or home, f"{one.primitive} {one.array}", costs.COMPILED)
                for one in buffers
            )
        return list({cost.spot: cost for cost in sorted(found, key=lambda cost: cost.amount)}.values())

    @property
    def waiting_s(self) -> float:
        """For other ranks."""
        return total([cost for cost in self.running if cost.part == costs.MPI or cost.op in COLLECTIVES])

    @property
    def _has_compiled_code(self) -> bool:
        """Code from a cache is not dumped, and code from a file shows only in the trace."""
        if self._modules:
            return True
        names = [one.function for one in self.recording.compilations]
        names += [event.module for events in self.events for event in events if event.module]
        return not all(map(is_marker, names))

    @cached_property
    def _stretches(self) -> list[Stretch]:
        """Without the times at which JAX was compiling."""
        gaps, kept = _outermost(self.recording.compilations), []
        ends = [one.end for one in gaps]
        for start, end, activity in self.recording.stretches:
            for gap in gaps[bisect.bisect(ends, start) : bisect.bisect(ends, end) + 1]:
                kept.append(Stretch(start, min(gap.start, end), activity))
                start = gap.end
            kept.append(Stretch(start, end, activity))
        return [one for one in kept if one.end > one.start]

    @cached_property
    def _libraries(self) -> dict[int, Counter[str]]:
        """For each activity, the libraries that the keeper saw meanwhile."""
        starts, seen = [one.start for one in self._stretches], defaultdict[int, Counter[str]](Counter)
        for sample in self.samples:
            if (index := bisect.bisect(starts, sample.at)) and sample.at <= self._stretches[index - 1].end:
                activity = self._stretches[index - 1].activity
                is_in_blas = "blas" in sample.running and self.recording.activities[activity].is_a_callback
                seen[activity]["blas" if is_in_blas else sample.main] += 1
        return seen

    def _share_in(self, index: int, *libraries: str) -> float:
        seen = self._libraries[index]
        return sum(seen[name] for name in libraries) / seen.total() if seen else 0.0

    def _in_xla(self, index: int) -> float:
        """How much of an activity may have been compiled code at work. The trace says how much was."""
        activity: Activity = self.recording.activities[index]
        if activity.is_a_callback or activity.callee.partition(".")[0] in ("import", "scipy", STARTING_DEVICES):
            return 0.0
        return self._share_in(index, *self._xla_libraries) if activity.spot or self._libraries[index] else 1.0

    @cached_property
    def _xla_libraries(self) -> tuple[str, ...]:
        """Compiled code reaches BLAS only through a custom call."""
        calls_out = any("custom-call(" in module.optimised for module in self._modules)
        return (*_MAY_BE_COMPILED, "blas") if calls_out else _MAY_BE_COMPILED

    def _cost_of(self, index: int, seconds: float) -> Cost:
        spot, callee, _ = self.recording.activities[index]
        native = next((name for library, name in _NATIVE.items() if self._share_in(index, library) > 0.5), "")
        usual = costs.MPI if native == "MPI" else costs.PYTHON
        part = {"import": costs.IMPORTS, STARTING_DEVICES: STARTING_DEVICES}.get(callee, usual)
        own = "dispatch" if self._in_xla(index) > 0.5 else "Python"
        op = f"{callee} in {native}" if callee and native else callee or native or own
        return Cost(seconds, spot or self.recording.home, op, part, is_unplaced=spot is None)


def _outermost(compilations: Sequence[Compilation]) -> list[Compilation]:
    """In order. Tracing one function traces those that it calls."""
    kept: list[Compilation] = []
    for one in sorted(compilations, key=lambda one: one.start):
        if not kept or one.end > kept[-1].end:
            kept.append(one._replace(start=max(one.start, kept[-1].end)) if kept else one)
    return kept


def _without_callbacks(operations: list[Cost], called_back_s: float) -> list[Cost]:
    """The time in the user's callbacks is known line by line, so their operations keep only the way there and back."""
    callbacks = [cost for cost in operations if "callback" in cost.op]
    others = [cost for cost in operations if "callback" not in cost.op]
    return others + scaled(callbacks, max(total(callbacks) - called_back_s, 0.0))
