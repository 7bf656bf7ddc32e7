"""The profile of a case that is only compiled: each line's part of the flops, the memory or the traffic."""

import math
import re
from collections.abc import Iterator

from jaxscale.measure.compiled.figures import collectives_in
from jaxscale.measure.compiled.hlo import CONTAINERS, FREE, Instruction, Module
from jaxscale.model.cases import Metric
from jaxscale.study.profile.costs import COMPILED, Cost, scaled
from jaxscale.study.profile.operations import elements_worked_on
from jaxscale.worker.probes.frames import Spot

_MOVES = ("fusion", "copy", "broadcast", "reshape", "transpose", "slice", "dynamic-slice", "dynamic-update-slice")


def planned_costs(module: Module, metric: Metric, figure: float | None, home: Spot) -> list[Cost]:
    """XLA gives only the whole `figure`, so the lines share it by an estimate."""
    costs = []
    for one, step, amount in _amounts(module, metric):
        spot = module.own_spot(one) or module.spot(step)
        costs.append(Cost(amount, spot or home, one.primitive, COMPILED, is_unplaced=spot is None))
    return scaled(costs, figure) if figure else costs


def _amounts(module: Module, metric: Metric) -> Iterator[tuple[Instruction, Instruction, float]]:
    """Each instruction that counts, the step that it is or lies in, and its amount."""
    if metric == "traffic":
        yield from ((one, one, one.bytes * (times or 1)) for one, times in collectives_in(module))
        return
    for step, around in module.steps.values():
        if step.opcode == "parameter" and not around and metric == "device_memory":
            yield step, step, step.bytes
        if step.opcode in (*FREE, *CONTAINERS):
            continue
        if metric == "device_memory":
            yield step, step, step.bytes
            continue
        for one in (step, *module.inside(step)):
            if one.opcode not in (*FREE, *_MOVES):
                yield one, step, _flops(module, one)


def _flops(module: Module, instruction: Instruction) -> float:
    operands = module.operands_of(instruction)
    if window := re.search(r"window=\{size=([\dx]+)", instruction.rest):
        return instruction.elements * math.prod(map(int, window[1].split("x")))
    if instruction.opcode == "dot" and len(operands) == 2:  # exact for two matrices
        return 2 * math.sqrt(instruction.elements * operands[0].elements * operands[1].elements)
    if instruction.opcode in ("sort", "fft"):
        return instruction.elements * math.log2(instruction.elements + 1)
    return elements_worked_on(module, instruction)
