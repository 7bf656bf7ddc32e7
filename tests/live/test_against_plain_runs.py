"""A few of the yardstick's programs, live."""

import pytest

from tools.yardstick.__main__ import scored
from tools.yardstick.score import APART, CLEAR, FOUND

pytestmark = pytest.mark.long


@pytest.mark.parametrize(("seed", "outcome"), [(3, FOUND), (10, CLEAR), (14, FOUND)])
def test_the_answer_is_that_of_a_plain_run(seed, outcome, old, tmp_path):
    score = scored(seed, old, tmp_path)
    if score.outcome == APART:
        pytest.skip("this machine is too busy: the plain runs disagree with each other")
    assert (score.outcome, score.is_ratio_off) == (outcome, False)
