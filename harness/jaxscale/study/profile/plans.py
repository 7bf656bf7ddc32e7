"""The profile of a case that is only compiled: each line's part of the flops, the memory or the traffic."""

from collections.abc import Iterator

from jaxscale.measure.compiled.collectives import collectives_in
from jaxscale.measure.compiled.flops import counted_in
from jaxscale.measure.compiled.hlo import CONTAINERS, FREE, Instruction, Module
from jaxscale.measure.compiled.loops import times_of
from jaxscale.model.cases import Metric
from jaxscale.study.profile.costs import COMPILED, Cost, scaled
from jaxscale.worker.probes.frames import Spot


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
        yield from ((one, one, size * (times or 1)) for one, size, times in collectives_in(module))
        return
    if metric == "flops":
        yield from ((one, step, flops * (times_of(module, step) or 1)) for one, step, flops in counted_in(module))
        return
    for step, around in module.steps.values():
        if step.opcode == "parameter" and not around:
            yield step, step, step.bytes
        if step.opcode not in (*FREE, *CONTAINERS) and not step.opcode.endswith("-start"):
            yield step, step, step.bytes
