"""What a comparison must prove before it is `same`, and what the conclusion says could have been missed."""

from pathlib import Path

import pytest
from jaxscale.model.cases import Workload
from jaxscale.publish import wording
from msgspec.structs import replace

from simulation import NEWER, OLDER, Machine, failing, plan_of, verdict_on

SPLIT = Workload("app.py:build", Path("app.py"), "v1", "call", "build", split=("ranks",))


def with_context(**fields):
    return lambda launch: replace(launch, context=replace(launch.context, **fields))


@pytest.mark.parametrize(
    ("plan", "alter", "code"),
    [
        (plan_of(releases=(OLDER, NEWER)), with_context(jax=OLDER), "not-as-asked"),
        (plan_of(ranks=(1, 2)), lambda one: with_context(placements=one.context.placements[:1])(one), "not-as-asked"),
        (plan_of(releases=(OLDER, NEWER)), lambda launch: replace(launch, is_trivial=True, run_s=1e-6), "no-work"),
    ],
)
def test_sides_that_did_not_differ_as_asked_or_did_no_work_give_no_answer(plan, alter, code):
    result = Machine(alter=alter).run(plan)
    assert (result.status, verdict_on(result).state, verdict_on(result).code) == (2, "not-measured", code)


def test_what_could_be_missed_counts_from_the_baseline():
    result = Machine(cores=16, busy_cores=16, seconds=40).run(plan_of(ranks=(1, 8)))
    assert (verdict_on(result).ratio, result.missed.scaling_ratio) == (8, 12)
    assert "up to 12x" in wording.conclusion(result)


@pytest.mark.parametrize(
    ("cores", "time_at_four_ranks", "kinds"), [(8, 1.1, ["no-speedup"]), (8, 0.3, []), (1, 0.275, [])]
)
def test_split_work_must_gain_where_there_are_free_cores(cores, time_at_four_ranks, kinds):
    result = Machine(cores, seconds=3, planted={4: time_at_four_ranks}).run(plan_of(ranks=(1, 4), workload=SPLIT))
    assert ([one.kind for one in result.problems], result.status) == (kinds, len(kinds))
    assert verdict_on(result).speedup == pytest.approx(1 / verdict_on(result).ratio, rel=0.01)


def test_a_case_that_fails_on_both_sides_fails_the_command_and_is_no_recovery():
    result = Machine(alter=lambda launch: failing(launch, "error")).run(plan_of(releases=(OLDER, NEWER)))
    assert (result.status, {one.kind for one in result.findings}) == (1, {"failure"})
