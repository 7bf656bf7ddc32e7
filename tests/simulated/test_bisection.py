"""Bisections of simulated histories, with recorded noise."""

import functools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jaxscale.axes import JAX
from jaxscale.study.bisect.advice import pins, requirement
from jaxscale.study.bisect.bisection import search
from jaxscale.study.bisect.span import Span
from msgspec.structs import replace

from simulation import Machine, failing, plan_of

RELEASES = tuple(f"0.{minor}.{patch}" for minor in range(5, 11) for patch in range(4))


def machine_with(levels, seed=None):
    """Each level is a time, an outcome, or in a tuple the chance of a hang."""
    level_of, chance = dict(zip(RELEASES, levels, strict=False)), random.Random(seed or 0).random

    def alter(launch):
        level = level_of[launch.case.environment]
        if isinstance(level, tuple) and chance() < level[0]:
            return failing(launch, "hang")
        return failing(launch, level) if isinstance(level, str) else launch

    times = {release: level for release, level in level_of.items() if isinstance(level, int | float)}
    return Machine(seconds=0.01, planted=times, noise=seed, alter=alter)


def bisected(levels, seed=None, halving=False, machine=None):
    releases = RELEASES[: len(levels)]
    span = Span(plan_of(releases=releases), releases, releases, {}, JAX)
    choose = functools.partial(search, span=span, tell=lambda _: None, halving=halving, blames=False)
    return (machine or machine_with(levels, seed)).study(span.plan).carry_out(choose)


def steps(result):
    return [step for step in result.findings if step.kind != "inconclusive" and step.metric in (None, "run")]


def places(result):
    return [(step.kind, RELEASES.index(step.to)) for step in steps(result)]


seeds = st.integers(0, 10_000)


@settings(max_examples=10)
@given(seeds, st.integers(1, 10), st.integers(1, 10), st.sampled_from([3, 10, 100]))
def test_a_slowdown_and_its_recovery_are_both_found(seed, start, length, factor):
    end = min(start + length, 11)
    levels = [factor if start <= index < end else 1 for index in range(12)]
    assert {("regression", start), ("improvement", end)} <= set(places(bisected(levels, seed)))


def test_a_clean_step_just_over_the_threshold_is_found():
    assert places(bisected([1] * 9 + [1.25] * 15)) == [("regression", 9)]


def test_flat_histories_give_no_step():
    assert sum(len(steps(bisected([1] * 24, seed))) for seed in range(12)) == 0  # of 276 boundaries


@settings(max_examples=15)
@given(seeds, st.integers(1, 23))
def test_halving_finds_a_lasting_step_with_fewer_launches(seed, start):
    levels = [1] * start + [10] * (24 - start)
    machine = machine_with(levels, seed)
    assert ("regression", start) in places(bisected(levels, halving=True, machine=machine))
    assert len(machine.launched) < 16


def test_halving_looks_between_ends_that_agree():
    assert places(bisected([1] * 5 + ["crash"] * 10 + [1] * 9, halving=True)) == [("failure", 5), ("recovery", 15)]


def test_a_boundary_beside_a_skipped_release_is_a_range():
    (step,) = steps(bisected([1] * 5 + ["unsupported"] * 2 + [10] * 5))
    assert (step.from_, step.to, step.exact) == (RELEASES[4], RELEASES[7], False)


def test_a_failure_that_comes_sometimes_is_placed():
    found = [places(bisected([1] * 3 + [(0.5,)] * 3 + [1] * 3, seed)) for seed in range(20)]
    assert sum(one == [("failure", 3), ("recovery", 6)] for one in found) >= 18


def test_a_release_that_hangs_is_never_the_one_that_a_crash_was_fine_on():
    result = bisected([1, "hang", "crash"])
    assert [(one.outcome, one.from_, one.to) for one in result.findings] == [
        ("hang", RELEASES[0], RELEASES[1]),
        ("crash", RELEASES[2], RELEASES[2]),
    ]
    assert result.advice.newest_good == RELEASES[0]


def test_small_steps_add_up_to_a_release_that_is_not_good():
    assert bisected([1, 1.4, 1.4**2, 1.4**3]).advice.newest_good == RELEASES[1]


def test_a_release_whose_slowdown_stays_in_doubt_is_not_the_newest_good_one():
    machine = machine_with([1, 3.7])
    swings = random.Random(1)
    machine.cost = lambda case: swings.choice((1 / 30, 30))
    result = bisected([1, 3.7], machine=machine)
    assert [one.state for one in result.verdicts if one.metric == "run"] == ["inconclusive"]
    assert result.advice.newest_good == RELEASES[0]


@pytest.mark.parametrize("seed", range(5))
def test_run_and_bisect_agree_on_a_first_release_that_fails_sometimes(seed):
    def outcomes(result):
        return result.status, [one.kind for one in result.findings if one.outcome]

    def hanging_every_third_time():
        machine = Machine(noise=seed)
        machine.alter = lambda launch: (
            failing(launch, "hang")
            if launch.case.environment == RELEASES[0] and machine.launched[launch.case] % 3 == 1
            else launch
        )
        return machine

    ran = hanging_every_third_time().run(plan_of(releases=RELEASES[:2]))
    assert outcomes(ran) == outcomes(bisected([1, 1], machine=hanging_every_third_time())) == (0, ["recovery"])


def test_the_requirement_leaves_out_every_bad_release():
    result = bisected(["crash", 1, 10, 1] + [30] * 3 + [5] * 2 + [1] * 13 + [10] * 2, seed=0)
    assert result.advice.requirement == "jax>=0.5.1,!=0.5.2,!=0.6.*,!=0.7.0,<0.10.2"


def test_the_upper_bound_lets_in_no_release_that_was_left_out():
    assert requirement("jax", ["0.5.0", "0.9.0"], ["0.9.0"], RELEASES) == "jax<=0.5.0"


@pytest.mark.parametrize(
    ("levels", "carriers", "expected"),
    [
        ([1] * 8 + [10] * 16, ["solver"], ("solver<=1.9",)),
        ([1] * 8 + [10] * 16, ["jax"], ()),
        ([1] * 8 + [10] * 16, [None], ()),
        ([10] * 8 + [1] * 16, ["solver"], ()),
        (["crash"] * 8 + [1] * 16, ["solver"], ("solver>=1.10",)),
        ([1] * 8 + ["crash"] * 4 + [1] * 12, ["solver", "solver"], ("solver!=1.10",)),
        ([1] * 8 + [10] * 14 + [1] * 2, ["solver", "jax"], ("solver!=1.10,!=1.11,!=1.12",)),
        ([1] * 2 + [10] * 6 + [1] * 16, ["jax", "solver"], ("solver!=1.9",)),
    ],
)
def test_another_package_that_carries_a_step_is_pinned(levels, carriers, expected):
    found = [replace(step, package=name) for step, name in zip(steps(bisected(levels)), carriers, strict=True)]
    bad = [
        release
        for index, release in enumerate(RELEASES)
        if levels[index] == "crash" or (levels[index] == 10 and 1 in levels[:index])
    ]
    packages = {release: {"solver": f"1.{8 + index // 4}"} for index, release in enumerate(RELEASES)}
    assert pins(packages, bad, found) == expected
