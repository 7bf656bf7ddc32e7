"""Turn XLA's trace into the time of each line inside compiled code."""

import re
from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from jaxscale.measure.compiled.flops import elements_worked_on
from jaxscale.measure.compiled.hlo import CONTAINERS, FREE, Instruction, Module
from jaxscale.study.profile.costs import COMPILED, Cost
from jaxscale.study.profile.spans import Event, Key, spans_of, spans_on_a_gpu
from jaxscale.worker.probes.frames import Spot
from jaxscale.worker.spans import covered

_BRIEF_US = 3.0
_BRIEF_KERNEL_US = 5.0
_RUNTIME = re.compile(r"ThunkExecutor::Execute|(\[\d+\] )?GpuExecutable::ExecuteThunks")
# A fusion is traced as one, so its lines share its time by their elements, times a rough cost for each.
_WEIGHTS = dict.fromkeys(("dot", "convolution", "sort", "fft"), 100.0)
_WEIGHTS |= dict.fromkeys(("sine", "cosine", "tan", "power", "atan2", "log", "log-plus-one", "remainder"), 30.0)
_WEIGHTS |= dict.fromkeys(("exponential", "tanh", "logistic", "erf", "gather", "scatter", "reduce-window"), 10.0)
_WEIGHTS["dynamic-update-slice"] = 30.0
_WEIGHTS |= dict.fromkeys(("divide", "sqrt", "rsqrt", "reduce", "transpose"), 4.0)
_WEIGHTS |= dict.fromkeys((*FREE, "broadcast", "reshape", "iota"), 0.0)


class Operations(NamedTuple):
    costs: list[Cost]  # summed over threads
    busy_s: float  # for which at least one was running
    kernels_s: float  # the part of that in which a GPU was


def operations_in(parts: Sequence[tuple[list[Event], float]], modules: Sequence[Module], home: Spot) -> Operations:
    """Each part of the trace comes with how many times it counts."""
    keys = {event.key for events, _ in parts for event in events}
    steps = {key: step for key in keys if (step := _step_of(key, modules))}
    opened = {
        (module, outer.name) for module, instruction in steps.values() for outer in module.steps[instruction.name][1]
    }
    leaves = {key: step for key, step in steps.items() if (step[0], step[1].name) not in opened}
    micros, counts, busy_us = defaultdict[Key, float](float), defaultdict[Key, float](float), 0.0
    kernels_us = 0.0
    kinds, kernels = {key: step[1].kind for key, step in leaves.items()}, _longest_kernels(parts)
    for events, weight in parts:
        spans = list((spans_on_a_gpu if kernels else spans_of)(events, kinds))
        for key, start, end in spans:
            micros[key] += weight * (end - start)
            counts[key] += weight
        # Between two operations of a loop, the runtime is at work too, and Python is not.
        running = [(one.ts, one.ts + one.dur) for one in events if _RUNTIME.match(one.name)] if spans else []
        busy_us += weight * covered([*running, *(span[1:] for span in spans)])
        kernels_us += weight * covered(
            [(one.ts, one.ts + one.dur) for one in events if one.is_a_kernel and one.key in kinds]
        )
    costs = []
    for key, spent in micros.items():
        kernel_us = kernels.get(key[1])
        is_brief = spent / counts[key] < _BRIEF_US if kernel_us is None else kernel_us < _BRIEF_KERNEL_US
        costs += _costs_of(*leaves[key], spent / 1e6, is_brief, home)
    return Operations(costs, busy_us / 1e6, kernels_us / 1e6)


def _longest_kernels(parts: Sequence[tuple[list[Event], float]]) -> dict[str, float]:
    """For each operation on a GPU, the usual time of its longest kernel."""
    times = defaultdict[str, dict[str, list[float]]](dict)
    for event in (event for events, _ in parts for event in events if event.is_a_kernel):
        times[event.key[1]].setdefault(event.name, []).append(event.dur)
    return {operation: max(map(median, each.values())) for operation, each in times.items()}


def _step_of(key: Key, modules: Sequence[Module]) -> tuple[Module, Instruction] | None:
    """Old releases do not name an event's module. A function that was compiled twice most likely ran as the later."""
    name, operation = key
    for module in reversed(modules):
        is_possible = module.name.partition(".")[2] == name or not name
        if is_possible and f"{operation} = " in module.optimised:
            # One that is no step, as in a sort's comparator, must not be taken for its namesake in another module.
            return (module, module.steps[operation][0]) if operation in module.steps else None
    return None


def _costs_of(module: Module, instruction: Instruction, seconds: float, is_brief: bool, home: Spot) -> list[Cost]:
    around, inner = module.steps[instruction.name][1], list(module.inside(instruction))
    loops = [one for one in (*around, instruction, *inner) if one.opcode == "while"]
    loop = module.spot(loops[0]) if loops else None
    spot = module.spot(instruction) or home
    # The compiler expands some operations into loops, whose parts mean nothing to the user.
    if expanded := next((one for one in loops if one.primitive not in ("while", "scan")), None):
        return [Cost(seconds, module.spot(expanded) or spot, expanded.primitive, COMPILED, loop=loop)]
    if instruction.opcode in CONTAINERS and loops and loops[0] not in around:
        return [Cost(seconds, loop or spot, "while", COMPILED, loop=loop, is_opaque=True)]
    weights = defaultdict[tuple[Spot, str], float](float)
    for one in inner:
        if own := module.own_spot(one):
            weights[own, one.primitive] += _WEIGHTS.get(one.opcode, 1.0) * elements_worked_on(module, one)
    if not (whole := sum(weights.values())):
        is_unplaced = module.spot(instruction) is None
        op = (module.original_of(instruction) or instruction).primitive
        return [Cost(seconds, spot, op, COMPILED, "", loop, is_brief, is_unplaced=is_unplaced)]
    return [
        Cost(seconds * weight / whole, *key, COMPILED, loop=loop, is_brief=is_brief)
        for key, weight in weights.items()
        if weight
    ]
