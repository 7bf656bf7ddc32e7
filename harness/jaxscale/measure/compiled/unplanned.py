"""The memory that a real GPU can take beyond a plan made without one. Each factor is the largest seen on an H100."""

import re

from jaxscale.measure.compiled.hlo import Instruction, Module
from jaxscale.model.cases import Case
from jaxscale.model.compiled import Unplanned
from jaxscale.targets.lines import file_name
from jaxscale.worker.protocol import Lowered

_OF_AUTOTUNING = 0.07  # of the temporaries
_FFT_OF_POWERS_OF_TWO, _OTHER_FFT = 1.0, 4.1  # times its result
_SORT = 4.0  # times its arrays: with a GPU at hand, the compiler may give it to CUB, which does not sort in place
_EIGENVALUES, _OTHER_SOLVER = 4.8, 1.8  # times its matrices


def unplanned_of(case: Case, module: Module, lowered: Lowered) -> Unplanned | None:
    """A library frees its workspace before the next needs one, so only the largest counts."""
    if not lowered.memory or lowered.temporaries_with_cublas is None:
        return None
    planned = lowered.memory[2]
    temporaries = max(planned, lowered.temporaries_with_cublas)
    workspace, taker = max((_workspace_of(module, one), one) for one, _ in module.steps.values())
    line = f" at {file_name(case, spot.file)}:{spot.line}" if (spot := module.spot(taker)) else ""
    parts = [
        (temporaries - planned, "matrix products that go to cuBLAS"),
        (temporaries * _OF_AUTOTUNING, "the kernels that autotuning chooses"),
        (workspace, f"the workspace of the {taker.primitive}{line}"),
    ]
    size = int(sum(size for size, _ in parts))
    return Unplanned(size, max(parts)[1]) if size else None


def _workspace_of(module: Module, instruction: Instruction) -> float:
    if instruction.opcode == "fft":
        lengths = re.findall(r"fft_length=\{(.*?)\}", instruction.rest)[0].split(",")
        are_powers = all(int(length).bit_count() == 1 for length in lengths)
        return instruction.bytes * (_FFT_OF_POWERS_OF_TWO if are_powers else _OTHER_FFT)
    if routine := re.search(r'custom_call_target="cusolver_(\w+)', instruction.rest):
        return instruction.first_bytes * (_EIGENVALUES if re.search("ev|svd", routine[1]) else _OTHER_SOLVER)
    inner = module.inside(instruction) if instruction.opcode == "fusion" else [instruction]
    return _SORT * sum(one.bytes for one in inner if one.opcode == "sort")
