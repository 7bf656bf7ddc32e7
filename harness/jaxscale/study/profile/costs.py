"""The unit of a profile: so much time or memory, at one line, in one operation."""

from typing import NamedTuple

from jaxscale.worker.probes.frames import Spot
from jaxscale.worker.probes.profile import STARTING_DEVICES

COMPILED, PYTHON, MPI, IMPORTS = "compiled code", "Python and its libraries", "MPI", "imports"
COMPILING = ("tracing", "lowering", "compiling")
PREPARING = (IMPORTS, STARTING_DEVICES, *COMPILING)  # the parts that are none of the program's own work


class Cost(NamedTuple):
    amount: float  # seconds or bytes
    spot: Spot
    op: str
    part: str
    function: str = ""  # where it is not the one around the line
    loop: Spot | None = None  # the outermost compiled loop that it lies in
    is_brief: bool = False  # starting the operation takes about as long as its work
    is_opaque: bool = False  # it stands for all of its loop, or without one for all compiled code
    is_unplaced: bool = False  # no line was seen to ask for it, so it stands at the call as a whole


def total(costs: list[Cost]) -> float:
    return sum(cost.amount for cost in costs)


def scaled(costs: list[Cost], to: float) -> list[Cost]:
    whole = total(costs)
    return [cost._replace(amount=cost.amount * to / whole) for cost in costs] if whole > 0 else []
