"""One small file for each axis, and the list of them. No other code asks which axis it has."""

from jaxscale.axes.axis import Axis, Change
from jaxscale.axes.counts import Count
from jaxscale.axes.devices import DEVICES
from jaxscale.axes.jax import JAX
from jaxscale.axes.nodes import NODES
from jaxscale.axes.python import PYTHON
from jaxscale.axes.ranks import RANKS
from jaxscale.axes.variant import variant
from jaxscale.model.cases import CaseId
from jaxscale.model.findings import Finding
from jaxscale.model.verdicts import Verdict

__all__ = [
    "AXES",
    "COUNTS",
    "DEVICES",
    "JAX",
    "NODES",
    "PYTHON",
    "RANKS",
    "SETTING",
    "axes_of",
    "axis_of",
    "environment_axis",
]

COUNTS: tuple[Count, ...] = (DEVICES, RANKS, NODES)
AXES: dict[str, Axis] = {axis.name: axis for axis in (JAX, PYTHON, *COUNTS)}
SETTING = Change("variant")  # a case with and without a setting that is being tried


def axis_of(conclusion: Finding | Verdict) -> Axis:
    return variant(conclusion.name) if conclusion.name else AXES[conclusion.axis]


def axes_of(case: CaseId) -> list[Axis]:
    """Every axis on which this case has a value."""
    return [*AXES.values(), *(variant(name) for name, _ in case.variants)]


def environment_axis(case: CaseId) -> Axis:
    """The axis on which this case's environment is a value."""
    return JAX if case.recipe else PYTHON
