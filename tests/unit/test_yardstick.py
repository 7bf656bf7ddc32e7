"""The yardstick's programs cover what it says, and its score can fail."""

import pytest
from msgspec import to_builtins

from tools.yardstick import score
from tools.yardstick.programs import AXES, FORMS, TRAITS, Program, program_of
from tools.yardstick.truth import Truth

from simulation import NEWER, OLDER, Machine, plan_of


def test_seeds_reach_every_form_axis_and_trait():
    programs = [program_of(seed) for seed in range(200)]
    assert programs[7] == program_of(7)
    assert ({one.form for one in programs}, {one.axis for one in programs}) == (set(FORMS), set(AXES))
    assert {trait for one in programs for trait in one.traits} == {*TRAITS, "noise"}
    assert 70 < sum(one.change is None for one in programs) < 130


def truth(*seconds):
    change = None if seconds[-1] == 1 else "slower"
    runs = [{"times": [one], "loss": 1.0, "memory": 0} for one in seconds]
    return Truth(Program(0, "function", "variant", (), change, 2, 1, 1, 0), [runs[:2], runs[2:]])


@pytest.mark.parametrize(
    ("plain", "measured", "outcome", "is_ratio_off"),
    [
        ((1, 1, 2, 2), 2, score.FOUND, False),
        ((1, 1, 2, 2), 3, score.FOUND, True),
        ((1, 1, 2, 2), 1, score.MISSED, True),
        ((1, 1, 1, 1), 1, score.CLEAR, False),
        ((1, 1, 1, 1), 0.5, score.FALSE_ALARM, True),
        ((1, 2, 2, 2), 1, score.APART, False),
        ((1, 1, 1.3, 1.3), 1.3, score.MILD, False),
    ],
)
def test_an_answer_is_held_against_the_truth(plain, measured, outcome, is_ratio_off):
    result = Machine(planted={NEWER: measured}).run(plan_of(releases=(OLDER, NEWER)))
    found = score.score(truth(*plain), to_builtins(result))
    assert (found.outcome, found.is_ratio_off) == (outcome, is_ratio_off)


def test_a_refusal_is_no_answer():
    assert score.score(truth(1, 1, 2, 2), {}).outcome == score.OPEN
