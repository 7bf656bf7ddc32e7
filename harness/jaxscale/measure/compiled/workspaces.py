"""The memory that NVIDIA's libraries take beyond a GPU's plan. The factors are the largest seen on an H100."""

import re

from jaxscale.measure.compiled.hlo import Instruction, Module

_FFT_OF_POWERS_OF_TWO, _OTHER_FFT = 1.0, 4.1  # times the complex array
_SORT = 4.0  # times its arrays: with a GPU at hand, the compiler may give it to CUB, which does not sort in place


def largest_workspace(module: Module) -> tuple[Instruction, int] | None:
    """With the most bytes that it may take. Each is freed before the next is needed."""
    found = [(one, size) for one, _ in module.steps.values() if (size := int(_workspace_of(module, one)))]
    return max(found, key=lambda each: each[1], default=None)


def _workspace_of(module: Module, instruction: Instruction) -> float:
    if instruction.opcode == "fft":
        lengths = re.findall(r"\d+", re.findall(r"fft_length=\{(.*?)\}", instruction.rest)[0])
        are_powers = all(int(length).bit_count() == 1 for length in lengths)
        return instruction.bytes * (_FFT_OF_POWERS_OF_TWO if are_powers else _OTHER_FFT)
    inner = module.inside(instruction) if instruction.opcode == "fusion" else [instruction]
    return _SORT * sum(one.bytes for one in inner if one.opcode == "sort")
