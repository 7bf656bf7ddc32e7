"""`bisect --size NAME=A..B`: the largest whole value whose plan fits, by halving."""

import math
from collections.abc import Callable

from jaxscale.common.errors import UsageError
from jaxscale.common.figures import size_in_bytes
from jaxscale.common.progress import say
from jaxscale.model.comparisons import Plan
from jaxscale.model.findings import Advice
from jaxscale.study.study import Study


def find_the_largest(study: Study, name: str, low: int, high: int, plan_at: Callable[[int], Plan]) -> None:
    """The study concludes on that value, or on the smallest if none fits."""

    def fits(value: int) -> bool | None:
        """None if it does not compile, as when the devices do not divide it."""
        plan = plan_at(value)
        study.cases |= {case.id: case for case in plan.cases}
        study.sample(plan.cases, 1, lambda *_: None)
        plans = [study.known[case.id][-1].compiled for case in plan.cases]
        sizes = [(one.most_memory, one.limit) for one in plans if one and one.device_memory and one.limit]
        if len(sizes) < len(plans):
            say(f"{name}={value}: it does not compile")
            return None
        bound = "up to " if any(one and one.unplanned for one in plans) else ""
        say(f"{name}={value}: {bound}{size_in_bytes(max(sizes)[0])} on each device")
        return all(memory <= limit for memory, limit in sizes)

    devices = max(case.devices for case in study.plan.cases)
    best, step, unknown = low, 1, {}
    if (verdict := fits(low)) is None and low % devices and (even := low + -low % devices) <= high:
        best, step, verdict = even, devices, fits(even)
    study.plan = plan_at(best)
    if not verdict:
        return
    value, too_large = high - (high - best) % step, high + 1
    while value > best:
        verdict = fits(value)
        coarser = [
            size for size in (math.gcd(best, devices), devices, math.gcd(best, high)) if size > step and value % size
        ]
        if verdict is None and coarser:
            step = coarser[0]
        elif verdict:
            best = value
        else:
            too_large = value
            unknown = {str(value): "it does not compile"} if verdict is None else {}
        above, below = best // step + 1, (too_large - 1) // step
        value = (above + below + 1) // 2 * step if above <= below else best
    study.plan = plan_at(best)
    study.advice = Advice(None, None, unknown, axis="size", name=name, largest=best)


def range_of(name: str, texts: tuple[str, ...]) -> tuple[int, int]:
    ends = texts[0].split("..")
    if len(texts) > 1 or len(ends) != 2 or not all(map(str.isdigit, ends)) or int(ends[0]) >= int(ends[1]):
        raise UsageError(f"--size {name}={','.join(texts)}: write one range of whole numbers, as in {name}=8..4096")
    return int(ends[0]), int(ends[1])
