"""`bisect --size NAME=A..B`: the largest whole value whose plan fits, by halving."""

import functools
import math
from collections.abc import Callable

from jaxscale.common.errors import UsageError
from jaxscale.common.figures import size_in_bytes
from jaxscale.common.progress import say
from jaxscale.model.comparisons import Plan
from jaxscale.model.compiled import Compiled
from jaxscale.model.findings import Advice
from jaxscale.study.study import Study


def find_the_largest(study: Study, name: str, low: int, high: int, plan_at: Callable[[int], Plan]) -> None:
    """The study concludes on that value, or on the smallest if none fits."""

    @functools.cache
    def plans_at(value: int) -> list[Compiled] | None:
        """None if it does not compile, as when the devices do not divide it."""
        plan = plan_at(value)
        study.cases |= {case.id: case for case in plan.cases}
        study.sample(plan.cases, 1, lambda *_: None)
        found = (study.known[case.id][-1].compiled for case in plan.cases)
        plans = [one for one in found if one and one.device_memory and one.limit]
        if len(plans) < len(plan.cases):
            say(f"{name}={value}: it does not compile")
            return None
        say(f"{name}={value}: {size_in_bytes(max(one.device_memory or 0 for one in plans))} on each device")
        return plans

    def fits(memory_of: Callable[[Compiled], int | None], value: int) -> bool | None:
        plans = plans_at(value)
        return None if plans is None else all((memory_of(one) or 0) <= (one.limit or 0) for one in plans)

    devices = max(case.devices for case in study.plan.cases)
    least, step = low, 1
    if plans_at(low) is None and low % devices and (even := low + -low % devices) <= high:
        least, step = even, devices
    best, unknown = _halve(functools.partial(fits, lambda plan: plan.device_memory), least, high, step, devices)
    if best is not None:
        with_room, _ = _halve(functools.partial(fits, lambda plan: plan.most_memory), least, best, step, devices)
        study.advice = Advice(None, None, unknown, axis="size", name=name, largest=best, largest_with_room=with_room)
    study.plan = plan_at(least if best is None else best)


def _halve(
    fits: Callable[[int], bool | None], best: int, high: int, step: int, devices: int
) -> tuple[int | None, dict[str, str]]:
    """The largest value from `best` on that fits, and the next one if that does not compile."""
    if not fits(best):
        return None, {}
    value, too_large, unknown = high - (high - best) % step, high + 1, {}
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
    return best, unknown


def range_of(name: str, texts: tuple[str, ...]) -> tuple[int, int]:
    ends = texts[0].split("..")
    if len(texts) > 1 or len(ends) != 2 or not all(map(str.isdigit, ends)) or int(ends[0]) >= int(ends[1]):
        raise UsageError(f"--size {name}={','.join(texts)}: write one range of whole numbers, as in {name}=8..4096")
    return int(ends[0]), int(ends[1])
