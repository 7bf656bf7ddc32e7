"""One small file for each axis, and the list of them. No other code asks which axis it has."""

from collections.abc import Callable

from jaxscale.axes.axis import Axis, Change, History
from jaxscale.axes.commits import COMMITS
from jaxscale.axes.counts import Count
from jaxscale.axes.devices import DEVICES
from jaxscale.axes.jax import JAX
from jaxscale.axes.nodes import NODES
from jaxscale.axes.package import package
from jaxscale.axes.python import PYTHON
from jaxscale.axes.ranks import RANKS
from jaxscale.axes.size import size
from jaxscale.axes.variant import variant
from jaxscale.model.cases import CaseId
from jaxscale.model.findings import Advice, Finding
from jaxscale.model.verdicts import Verdict

__all__ = [
    "AXES",
    "COMMITS",
    "COUNTS",
    "DEVICES",
    "JAX",
    "NAMED_AXES",
    "NODES",
    "PYTHON",
    "RANKS",
    "SETTING",
    "axes_of",
    "axis_of",
    "environment_axis",
    "searched_axis",
]

COUNTS: tuple[Count, ...] = (DEVICES, RANKS, NODES)
AXES: dict[str, Axis] = {axis.name: axis for axis in (JAX, PYTHON, *COUNTS, COMMITS)}
NAMED_AXES: dict[str, Callable[[str], Axis]] = {"variant": variant, "size": size, "package": package}
SETTING = Change("variant")  # a case with and without a setting that is being tried


def axis_of(conclusion: Finding | Verdict | Advice) -> Axis:
    return NAMED_AXES[conclusion.axis](conclusion.name) if conclusion.name else AXES[conclusion.axis]


def searched_axis(advice: Advice) -> History:
    axis = axis_of(advice)
    assert isinstance(axis, History)
    return axis


def axes_of(case: CaseId) -> list[Axis]:
    """Every axis on which this case has a value."""
    pinned = (package(name) for name, _ in case.pins)
    varied = (size(name) if name in case.sizes else variant(name) for name, _ in case.variants)
    return [environment_axis(case), *COUNTS, *[COMMITS] * bool(case.commit), *pinned, *varied]


def environment_axis(case: CaseId) -> Axis:
    """The axis on which this case's environment is a value."""
    return JAX if case.recipe else PYTHON
