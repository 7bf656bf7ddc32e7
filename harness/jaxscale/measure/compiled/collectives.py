"""The collectives of a compiled program, with the bytes that each really delivers."""

import re
from collections.abc import Iterator

from jaxscale.measure.compiled.hlo import COLLECTIVES, Instruction, Module
from jaxscale.measure.compiled.loops import times_of

_NARROW = ("bf16[", "f16[")


def collectives_in(module: Module) -> Iterator[tuple[Instruction, int, int | None]]:
    """Each with its bytes, and the number of times that one call reaches it, if that is known."""
    for step, _ in module.steps.values():
        if step.kind in COLLECTIVES:
            yield step, _bytes_of(module, step) // (2 if _is_widened(module, step) else 1), times_of(module, step)


def _bytes_of(module: Module, collective: Instruction) -> int:
    """The start of a pair also holds its operand."""
    done = (one for one in module.users_of(collective) if one.opcode == f"{collective.kind}-done")
    return next(done, collective).bytes


def _is_widened(module: Module, collective: Instruction) -> bool:
    """The CPU's compiler sends 16-bit numbers as 32. Its own conversion lacks the label that the user's has."""

    def is_added(convert: Instruction) -> bool:
        return convert.opcode == "convert" and not convert.op_name.endswith("convert_element_type")

    def comes_narrow(operand: Instruction) -> bool:
        last = [operand, *module.inside(operand)][-1]
        return is_added(last) and any(one.array.startswith(_NARROW) for one in module.operands_of(last))

    def goes_narrow(user: Instruction) -> bool:
        first = next((one for one in module.inside(user) if one.opcode not in ("parameter", "bitcast")), user)
        return is_added(first) and first.array.startswith(_NARROW)

    if not re.match(r"\(?f32\[", collective.shape):
        return False
    return all(map(comes_narrow, module.operands_of(collective))) or any(map(goes_narrow, module.users_of(collective)))
