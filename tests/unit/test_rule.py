"""The decision rule, replayed on launches recorded from twelve unchanged cases."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jaxscale.axes import JAX, RANKS
from jaxscale.judge.allowance import limits_for
from jaxscale.judge.rule import decide, estimate
from jaxscale.judge.thresholds import BY_LAUNCH

from support import NOISE, case_id, record


def limits(axis, other):
    return limits_for(axis.between(case_id(), other), "run", [record(case_id(), run_s=1)], record(other).context)


CHANGE, SCALING = limits(JAX, case_id("0.6.0")), limits(RANKS, case_id(ranks=2))


def replayed_ratios(factor):
    for times in NOISE:
        for start in range(len(times)):
            pairs = [
                (times[(start + 2 * n) % 60], times[(start + 2 * n + 1) % 60]) for n in range(BY_LAUNCH.most_pairs)
            ]
            yield [factor * (second / first) ** (-1) ** n for n, (first, second) in enumerate(pairs)]


def in_sequence(ratios, limits=CHANGE):
    """The first decision, and the pairs that it rests on."""
    looks = ((decide(ratios[:count], limits), ratios[:count]) for count in range(1, len(ratios) + 1))
    return next((look for look in looks if look[0] != "pending"), ("pending", ratios))


def share(decision, factor, limits=CHANGE):
    decisions = [in_sequence(ratios, limits)[0] for ratios in replayed_ratios(factor)]
    return decisions.count(decision) / len(decisions)


@pytest.mark.parametrize(("factor", "least", "most"), [(1, 0, 0.005), (1.5, 0.9, 1), (2, 0.99, 1), (0.5, 0.99, 1)])
def test_share_of_replays_reported(factor, least, most):
    assert least <= share("changed", factor) <= most


@pytest.mark.parametrize(("factor", "least", "most"), [(1, 0.98, 1), (1.5, 0, 0.005), (2, 0, 0), (0.5, 0, 0)])
def test_share_of_replays_called_the_same(factor, least, most):
    assert least <= share("same", factor) <= most


@pytest.mark.parametrize(("factor", "least", "most"), [(1, 0, 0), (2, 0.85, 1), (0.5, 0.85, 1)])
def test_share_of_replays_that_stand_out_in_seven_pairs(factor, least, most):
    seen = [decide(ratios[:7], CHANGE) == "changed" for ratios in replayed_ratios(factor)]
    assert least <= sum(seen) / len(seen) <= most


def test_intervals_cover_the_truth():
    intervals = [estimate(in_sequence(ratios)[1])[1] for ratios in replayed_ratios(2)]
    assert sum(low <= 2 <= high for low, high in intervals) / len(intervals) >= 0.97


def test_a_blow_up_needs_three_times_the_fair_share():
    assert (share("changed", 2, SCALING), share("changed", 6, SCALING)) == (0, 1)


def test_two_large_pairs_suffice_only_when_expensive():
    assert decide([4, 5], SCALING, expensive=True) == "changed"
    assert decide([4, 5], SCALING) == "pending"
    assert decide([2.9, 50], SCALING, expensive=True) == "pending"


def test_wild_noise_is_never_decided():
    assert in_sequence([1.35 * 4.5 ** (-1) ** n for n in range(BY_LAUNCH.most_pairs)])[0] == "pending"


series = st.lists(st.floats(0.5, 2), min_size=1, max_size=BY_LAUNCH.most_pairs)


@given(series)
def test_same_needs_an_interval_that_excludes_one_and_a_half(ratios):
    decision, pairs = in_sequence([ratio**0.3 for ratio in ratios])
    low, high = estimate(pairs)[1]
    assert decision != "same" or 1 / 1.5 < low <= high < 1.5


@given(series)
def test_swapping_the_sides_changes_no_decision(ratios):
    assert decide(ratios, CHANGE) == decide([1 / ratio for ratio in ratios], CHANGE)


def test_further_pairs_withdraw_a_decision_that_rests_on_two():
    ratios = [3.2, 3.3, 0.8, 1.1, 0.9, 1.3, 0.7]
    assert decide(ratios[:2], CHANGE, expensive=True) == "changed"
    assert decide(ratios, CHANGE, expensive=True) == "pending"
