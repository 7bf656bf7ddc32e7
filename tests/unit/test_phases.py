"""Phases are codes, and are stored and printed as their released names."""

import msgspec
import pytest
from jaxscale.model.launches import Failure
from jaxscale.worker.phases import Phase

RELEASED = [
    *("start", "import", "build", "compiling", "first call", "check", "timed calls", "run", "exit"),
    *("the run at a small size", "the summary of its arguments", "the summary of its answer"),
    *("the wait for the other ranks", "the set-up of a call"),
]


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_phase_opens_as_a_code_and_reads_the_same(name):
    stored = f'{{"detail":"","phase":"{name}"}}'.encode()
    failure = msgspec.json.decode(stored, type=Failure)
    assert isinstance(failure.phase, Phase)
    assert (f"in {failure.phase}", msgspec.json.encode(failure)) == (f"in {name}", stored)


def test_a_failure_without_a_phase_stores_none():
    assert msgspec.json.encode(Failure("lost")) == b'{"detail":"lost"}'
    assert not Failure("lost").phase
