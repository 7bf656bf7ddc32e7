"""The page's account of the method, with the judge's own thresholds in it."""

from jaxscale.common.figures import seconds
from jaxscale.judge.thresholds import CONFIDENCE, POLICIES


def method() -> list[str]:
    change, scaling = POLICIES["change"], POLICIES["scaling"]
    return [
        "One launch is a fresh process, and gives one observation: the average call of its slowest rank. Older results "
        "hold the median call instead. The two are kept as separate histories, and never compared.",
        f"Compared cases alternate until the pairs decide. Intervals are {CONFIDENCE:.0%}.",
        f"A change between releases is reported from {change.threshold:g}x, once it stands clear of the noise. Two "
        f"releases count as the same only if the interval rules out {change.must_exclude:g}x. Among hundreds of "
        "comparisons, expect a false one.",
        "Fair share is what the cores explain: three ranks that each do the whole job on two cores may take 1.5x, and "
        f"a fixed total split over more devices no longer. A blow-up is {scaling.threshold:g}x beyond that, and loses "
        f"at least {seconds(scaling.floors['run'])} a call.",
        "Not confirmed means that the two sides come from separate runs, so drift is not ruled out. Inconclusive means "
        "that the pairs cannot tell. The finding's command settles either.",
        "Two releases that no run compared get the ratio of their own figures. It counts as confirmed if the confirmed "
        "steps between them account for most of it. That can show a change, but never that the two are the same.",
        "Times from different hardware are never compared. A release that was measured elsewhere, beside one "
        "that this history has, continues the line through their ratio, and the joint is marked.",
        "Threads are never limited and cores never bound, unless a case says so.",
    ]
