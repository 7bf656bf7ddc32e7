"""Launches that look alike, and do not show that nothing has changed."""

import pytest
from jaxscale.axes import JAX, RANKS
from jaxscale.judge.conclusion import conclude
from jaxscale.judge.summary import by_case
from jaxscale.judge.verdicts import judge
from jaxscale.model.launches import Failure, Placement
from jaxscale.publish.wording import conclusion
from jaxscale.worker.phases import Phase
from msgspec.structs import replace

from simulation import NEWER, OLDER, plan_of, verdict_on
from support import NEW, OLD, case_id, record

BEFORE, AFTER = case_id(OLDER), case_id(NEWER)


def pairs(count, before, after, other=AFTER):
    return by_case(
        record(case, n, **fields) for n in range(count) for case, fields in ((BEFORE, before), (other, after))
    )


def test_a_faster_first_call_does_not_end_the_look_at_a_slower_run():
    before, after = {"run_s": 0.1, "first_call_s": 12, "wall_s": 13}, {"run_s": 0.25, "first_call_s": 3, "wall_s": 4}
    (early,) = judge([JAX.between(BEFORE, AFTER)], pairs(2, before, after))
    assert early.wanted
    result = conclude(plan_of(releases=(OLDER, NEWER)), pairs(7, before, after))
    assert [(one.kind, one.metric) for one in result.findings] == [("regression", "run"), ("improvement", "first_call")]


def test_a_lower_bound_is_never_the_same():
    stopped = {"run_s": 1.0, "outcome": "timeout", "failure": Failure("timed out", Phase.TIMED_CALLS)}
    (ruling,) = judge([JAX.between(BEFORE, AFTER)], pairs(13, {"run_s": 1.0}, stopped))
    assert (ruling.verdicts[0].state, ruling.verdicts[0].at_least) == ("inconclusive", True)


def test_a_stopped_warm_up_says_nothing_about_later_calls():
    stopped = {"run_s": 30, "outcome": "timeout", "cut_short": True, "failure": Failure("cut short", Phase.FIRST_CALL)}
    launches = pairs(2, {"run_s": 0.001, "first_call_s": 4, "wall_s": 5}, {**stopped, "wall_s": 31})
    result = conclude(plan_of(releases=(OLDER, NEWER)), launches)
    assert [(one.kind, one.metric) for one in result.findings] == [("regression", "first_call")]
    assert verdict_on(result).state == "not-measured"


@pytest.mark.parametrize(("other_load", "state"), [(0.0, "same"), (0.9, "inconclusive")])
def test_a_baseline_that_already_spins_proves_nothing(other_load, state):
    three = case_id(OLDER, ranks=3)
    launches = pairs(5, {"run_s": 1.4, "cpu_s": 1.5, "pool_cpu_s": 0.7, "core_wait_s": 1.2}, {"run_s": 2.0}, three)
    loaded = {"other_load": other_load, "placements": (Placement("0-1", threads=2),)}
    launches[BEFORE] = [replace(one, context=replace(one.context, **loaded)) for one in launches[BEFORE]]
    result = conclude(plan_of(ranks=(1, 3)), launches)
    assert (verdict_on(result).state, state.replace("same", "no findings") in conclusion(result)) == (state, True)
    assert result.verdicts[0].axis == RANKS.name


@pytest.mark.parametrize(("lost_on", "status"), [((), 0), ((OLD, NEW), 0), ((NEW,), 2)], ids=["none", "both", "newer"])
@pytest.mark.parametrize("position", [0, 1])
def test_each_parameter_set_has_its_own_baseline(lost_on, status, position):
    plans = [plan_of(releases=(OLD, NEW), params=(("n", n),)) for n in range(3)]
    plan = replace(
        plans[0], cases=sum((one.cases for one in plans), ()), comparisons=sum((one.comparisons for one in plans), ())
    )

    def outcome(case):
        # Another set that runs nowhere must not hide this one's loss.
        never_runs = status == 2 and case.params == (("n", 1 - position),)
        return (
            "unsupported" if never_runs or (case.params == (("n", position),) and case.environment in lost_on) else "ok"
        )

    ids = [case.id for case in plan.cases]
    launches = by_case(
        record(one, n, 1 if outcome(one) == "ok" else None, outcome(one)) for one in ids for n in range(5)
    )
    result = conclude(plan, launches)
    assert (result.status, bool(result.problems)) == (status, bool(status))
