"""How often a compiled loop goes round."""

import math
import re

from jaxscale.measure.compiled.hlo import Instruction, Module


def times_of(module: Module, step: Instruction) -> int | None:
    """How often one call reaches a step, if that is known. A branch counts as taken."""
    trips = [trips_of(module, loop) for loop in module.steps[step.name][1] if loop.opcode == "while"]
    return None if None in trips else math.prod(count or 0 for count in trips)


def trips_of(module: Module, loop: Instruction) -> int | None:
    """Newer releases note it. In older ones, a counter is seen to rise by one from a constant to a constant."""
    if found := re.search(r'known_trip_count":\{(?:"n":"(\d+)")?', loop.rest):
        return int(found[1] or 0)
    test, carried = (
        module.computations[re.findall(rf"\b{role}=%?([\w.-]+)", loop.rest)[0]][-1] for role in ("condition", "body")
    )
    compared = _with_a_constant(module, test, "compare")
    if not compared or "direction=LT" not in " ".join(one.rest for one in (test, *module.inside(test))):
        return None
    index, limit = compared
    starts, steps = (module.operands_of(one) for one in (module.operands_of(loop)[0], carried))
    if index >= min(len(starts), len(steps)) or _with_a_constant(module, steps[index], "add") != (index, 1):
        return None
    start = _whole_number(_uncopied(module, starts[index]))
    return None if start is None else max(limit - start, 0)


def _with_a_constant(module: Module, instruction: Instruction, opcode: str) -> tuple[int, int] | None:
    """If it does just this to one element of the carry and a constant: that element's index, and the constant."""
    instruction = _uncopied(module, instruction)
    parts = [_uncopied(module, one) for one in module.operands_of(instruction)]
    parts += module.inside(instruction) if instruction.opcode == "fusion" else [instruction]
    parts = [one for one in parts if one.opcode != "parameter"]
    if sorted(one.opcode for one in parts) != sorted((opcode, "constant", "get-tuple-element")):
        return None
    index = re.search(r"\), index=(\d+)", parts[0].rest) if parts[0].opcode == "get-tuple-element" else None
    constant = _whole_number(next(one for one in parts if one.opcode == "constant"))
    return (int(index[1]), constant) if index and constant is not None else None


def _uncopied(module: Module, instruction: Instruction) -> Instruction:
    return _uncopied(module, module.operands_of(instruction)[0]) if instruction.opcode == "copy" else instruction


def _whole_number(instruction: Instruction) -> int | None:
    found = re.match(r"(-?\d+)\)", instruction.rest) if instruction.opcode == "constant" else None
    return int(found[1]) if found else None
