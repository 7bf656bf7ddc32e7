"""Find the neighbouring releases between which something changes, without launching every release."""

from jaxscale.judge import thresholds
from jaxscale.judge.summary import is_unsupported
from jaxscale.model.cases import CaseId
from jaxscale.model.comparisons import Comparison
from jaxscale.study.bisect.series import Series

CAVEAT = (
    f"the halving search misses steps under {thresholds.HALVING_FOLLOWS:g}x, and changes that were undone between two "
    "of the releases that it launched; without --halving every release is compared with the next"
)
_ALWAYS_SPLIT = 2  # levels, so that ends which agree do not end the search


def by_halving(series: Series) -> list[Comparison]:
    usable = list(series.line)
    for end in (0, -1):
        while usable and is_unsupported(series.sampled(usable[end], 1)):
            del usable[end]
    return _halve(series, usable, 0) if len(usable) > 1 else []


def _halve(series: Series, span: list[CaseId], depth: int, *, holds_a_step: bool = False) -> list[Comparison]:
    differs = holds_a_step or _ends_differ(series, span)
    if len(span) == 2:
        return series.neighbours(span) if differs else []
    if not differs and depth >= _ALWAYS_SPLIT:
        return []
    middle = len(span) // 2
    if is_unsupported(series.sampled(span[middle], 1)):
        return _halve(series, span[:middle] + span[middle + 1 :], depth, holds_a_step=holds_a_step)
    halves = [span[: middle + 1], span[middle:]]
    if differs and not any(_ends_differ(series, half) for half in halves):
        # Noise can put the middle halfway up the step.
        larger = max(halves, key=lambda half: series.gap(half[0], half[-1]))
        if series.gap(larger[0], larger[-1]) >= thresholds.HALVING_KEEPS_FOLLOWING:
            return _halve(series, larger, depth + 1, holds_a_step=True)
    return [one for half in halves for one in _halve(series, half, depth + 1)]


def _ends_differ(series: Series, span: list[CaseId]) -> bool:
    ends = span[0], span[-1]
    first, last = (
        {launch.outcome for launch in series.sampled(end, thresholds.HALVING_LAUNCHES) if launch.failed} for end in ends
    )
    return first != last or series.gap(*ends) >= thresholds.HALVING_FOLLOWS or series.changes_answer(*ends)
