"""Whether the bursts of one pair tell its ratio well enough. Further bursts cost less than further launches."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean, median

from jaxscale.judge import thresholds
from jaxscale.judge.allowance import policy_for
from jaxscale.model.cases import CaseId
from jaxscale.model.comparisons import Comparison

Precisions = dict[tuple[CaseId, CaseId], float]  # for two sides, the error that one pair's log ratio may have


def precisions_for(comparisons: Iterable[Comparison]) -> Precisions:
    """A blow-up is large enough to show in any few bursts, so only a change asks for a precision."""
    return {
        one.sides: thresholds.ERROR_OF_A_PAIR * math.log(policy_for(one).threshold)
        for one in comparisons
        if one.axis.question == "change" and "run" in one.metrics
    }


def log_ratios(before: Sequence[float], after: Sequence[float]) -> list[float]:
    """Of each burst over its neighbour on the other side."""
    return [math.log(new / old) for old, new in zip(before, after, strict=False) if old > 0 and new > 0]


def error_of(before: Sequence[float], after: Sequence[float]) -> float:
    """The standard error of the median log ratio. It ignores the ratio itself, so stopping by it favours no verdict."""
    logs = log_ratios(before, after)
    if len(logs) < 2:
        return math.inf
    centre = median(logs)
    return math.pi / 2 * fmean(abs(log - centre) for log in logs) / math.sqrt(len(logs) - 1)
