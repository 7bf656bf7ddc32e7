"""The causes that lie in compiling: too often, or for too long."""

from collections import Counter, defaultdict

from jaxscale.common.figures import number, seconds
from jaxscale.common.privacy import scrub
from jaxscale.judge import thresholds
from jaxscale.judge.validity import mostly_recompiles
from jaxscale.study.explain.evidence import Evidence, Sign
from jaxscale.study.profile.costs import COMPILING, total
from jaxscale.study.profile.places import places_of
from jaxscale.targets.lines import place_at
from jaxscale.worker.probes.profile import SAMPLED

_ADVICE = {
    "static": "pass it as an ordinary argument, or give it only a few values",
    "shape": "pad the data to one shape, or to a few",
    "dtype": "convert it to one dtype before the call",
    "closure": "define and jit the function once, outside the loop, and pass what it closes over as arguments",
    "unknown": "jit the function once, and keep its static objects",
}


def recompilation(evidence: Evidence) -> Sign | None:
    side, healthy = evidence.side, evidence.healthy
    repeats = side.typical("recompiles")
    if not mostly_recompiles(side.launches) or (healthy and evidence.finding and evidence.finding.metric == "memory"):
        return None
    steps = defaultdict(list)
    for step in side.profile.busiest.recording.compilations if side.profile.busiest else ():
        if step.section == SAMPLED and step.step == "compiling":
            steps[step.function, step.definition or step.call].append(step)
    if not steps:
        return Sign(f"it compiles again {number(repeats)} time(s); {_ADVICE['unknown']}")
    worst = max(steps.values(), key=lambda each: (len(each) > 1) * sum(one.end - one.start for one in each))
    changes = [one.change for one in worst if one.change] or [("unknown", "what changes could not be seen")]
    kind = Counter(kind for kind, _ in changes).most_common(1)[0][0]
    words, name = next(words for each, words in changes if each == kind), worst[-1].function
    how_often = (
        f"{len(worst)} times, of {seconds(side.typical('compile_s'))} in all"
        if side.case.id.is_program
        else "in every call"
    )
    spot = Counter(one.call or one.definition for one in worst).most_common(1)[0][0]
    place = place_at(side.case, spot, f"compiling {name}") if spot else None
    return Sign(f"{name} compiles {how_often}: {scrub(words)}; {_ADVICE[kind]}", place)


def compilation(evidence: Evidence) -> Sign | None:
    side, healthy = evidence.side, evidence.healthy
    compile_s, first_s = side.typical("compile_s"), side.typical("first_call_s")
    if evidence.finding and healthy:
        gained = compile_s - healthy.typical("compile_s")
        lost = first_s - healthy.typical("first_call_s")
        if evidence.finding.metric != "first_call" or gained < thresholds.COMPILE_SHARE_OF_A_CHANGE * lost:
            return None
        words = f"compiling takes {seconds(compile_s)}, up from {seconds(healthy.typical('compile_s'))}"
    elif compile_s < max(thresholds.COMPILE_LEAST_S, thresholds.COMPILE_SHARE_ALONE * first_s):
        return None
    else:
        words = f"compiling takes {seconds(compile_s)} of the {seconds(first_s)} until the first result"
    if mostly_recompiles(side.launches) and side.case.id.is_program:
        return None
    if not (costs := [cost for cost in side.profile.costs_of("first_call") if cost.part in COMPILING]):
        return Sign(words)
    steps = ", ".join(f"{step} {seconds(total([cost for cost in costs if cost.part == step]))}" for step in COMPILING)
    place = places_of(side.case, costs)[0]
    return Sign(f"{words} ({steps}), {place.share:.0%} of it for {place.function}", place)
