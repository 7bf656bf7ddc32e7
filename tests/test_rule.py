"""The decision rule, replayed on launches recorded from twelve unchanged cases."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jaxscale.judge.rule import BETWEEN_ENVIRONMENTS, BEYOND_FAIR_SHARE, decide, estimate, stands_out

from support import NOISE


def replayed_logs(factor):
    for times in NOISE:
        for start in range(len(times)):
            pairs = [(times[(start + 2 * n) % 60], times[(start + 2 * n + 1) % 60]) for n in range(23)]
            yield [(-1) ** n * math.log(second / first) + math.log(factor) for n, (first, second) in enumerate(pairs)]


def replayed(factor, bar=BETWEEN_ENVIRONMENTS):
    return (decide(logs, bar) for logs in replayed_logs(factor))


@pytest.mark.parametrize(("factor", "least", "most"), [(1, 0, 0.005), (1.5, 0.85, 1), (2, 0.95, 1), (0.5, 0.95, 1)])
def test_share_of_replays_reported(factor, least, most):
    verdicts = list(replayed(factor))
    assert least <= sum(verdict.state == "changed" for verdict in verdicts) / len(verdicts) <= most
    assert not any(verdict.state == "pending" for verdict in verdicts)


@pytest.mark.parametrize(("factor", "least", "most"), [(1, 0, 0), (2, 0.85, 1), (0.5, 0.85, 1)])
def test_share_of_replays_that_stand_out_in_seven_pairs(factor, least, most):
    seen = [stands_out(*estimate(logs[:7]), 7) for logs in replayed_logs(factor)]
    assert least <= sum(seen) / len(seen) <= most


def test_intervals_cover_the_truth():
    covered = [verdict.interval[0] <= 2 <= verdict.interval[1] for verdict in replayed(2) if verdict.state == "changed"]
    assert sum(covered) / len(covered) >= 0.97


def test_a_blow_up_needs_three_times_the_fair_share():
    assert not any(verdict.state == "changed" for verdict in replayed(2, BEYOND_FAIR_SHARE))
    assert all(verdict.state == "changed" for verdict in replayed(6, BEYOND_FAIR_SHARE))


def test_two_large_pairs_suffice_only_when_expensive():
    logs = [math.log(4), math.log(5)]
    assert decide(logs, BEYOND_FAIR_SHARE, expensive=True).state == "changed"
    assert decide(logs, BEYOND_FAIR_SHARE).state == "pending"
    assert decide([math.log(2.9), math.log(50)], BEYOND_FAIR_SHARE, expensive=True).state == "pending"


def test_wild_noise_is_inconclusive():
    assert decide([0.3 + (-1) ** n * 1.5 for n in range(23)], BETWEEN_ENVIRONMENTS).state == "inconclusive"


series = st.lists(st.floats(-2, 2), min_size=23, max_size=23)


@given(series)
def test_later_pairs_never_change_a_verdict(logs):
    verdicts = [decide(logs[:count], BETWEEN_ENVIRONMENTS) for count in range(24)]
    assert len({verdict for verdict in verdicts if verdict.state != "pending"}) == 1


@given(series)
def test_swapping_the_sides_inverts_the_ratio(logs):
    forward, backward = decide(logs, BETWEEN_ENVIRONMENTS), decide([-log for log in logs], BETWEEN_ENVIRONMENTS)
    assert (forward.state, forward.ratio) == (backward.state, pytest.approx(1 / backward.ratio))


def test_further_pairs_withdraw_a_verdict_that_rests_on_two():
    logs = [math.log(ratio) for ratio in (3.2, 3.3, 0.8, 1.1, 0.9, 1.3, 0.7)]
    assert decide(logs[:2], BETWEEN_ENVIRONMENTS, expensive=True).state == "changed"
    assert decide(logs, BETWEEN_ENVIRONMENTS, expensive=True).state == "pending"
