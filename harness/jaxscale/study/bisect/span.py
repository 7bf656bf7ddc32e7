"""What a bisection searches."""

from msgspec import Struct

from jaxscale.axes.axis import History
from jaxscale.model.comparisons import Plan


class Span(Struct, frozen=True):
    """The values of an axis, with a case for each one that could be built. Here a commit counts as a release."""

    plan: Plan
    asked: tuple[str, ...]
    published: tuple[str, ...]  # all from the first asked to the last, since a list can leave gaps
    skipped: dict[str, str]  # why each of the others has no environment
    axis: History
