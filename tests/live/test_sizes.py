"""Growth along a size: on a simulated machine with recorded noise, and on real programs."""

import math
from pathlib import Path

import pytest
from jaxscale.measure.planning import plan_for
from jaxscale.model.cases import Workload
from jaxscale.model.request import Request
from jaxscale.targets.subjects import Subject

from simulation import OLDER, Machine, release, verdict_on
from support import EXAMPLES, NEW, command, measured, refusal, write

pytestmark = pytest.mark.long

SUBJECT = Subject(Workload("app.py:build", Path("app.py"), "v1", "call", "build"))


def grown(cost, sizes=(1000, 2000, 4000), growth=None, **machine):
    plan = plan_for([SUBJECT], [release(OLDER)], Request(sizes=(("n", tuple(map(str, sizes))),), growth=growth))
    simulated = Machine(**{"interleaves": True, **machine}, cost=lambda case: cost(dict(case.params)["n"] / 1000))
    return simulated.run(plan), simulated


@pytest.mark.parametrize(
    ("cost", "exponent", "state"),
    [
        (lambda n: n, 1, "same"),
        (lambda n: 1, 0, "same"),
        (lambda n: 20 + 5 * n, 1, "same"),
        (lambda n: n * math.log(1000 * n), 1.1, "same"),
        (lambda n: n**2, 2, "changed"),
        (lambda n: 5 + n**2, 2, "changed"),
        (lambda n: n**3, 3, "changed"),
        (lambda n: n * (4 if n > 1 else 1), None, "same"),
        (lambda n: n * (4 if n > 2 else 1), None, "inconclusive"),
        (lambda n: n * (60 if n > 2 else 1), None, "changed"),
    ],
)
def test_a_fixed_cost_hides_no_growth_and_a_cache_makes_none(cost, exponent, state):
    verdicts = [verdict_on(grown(cost, noise=seed)[0]) for seed in range(12)]
    assert sum(one.state == state for one in verdicts) >= 10
    assert all(one.state in (state, "inconclusive") for one in verdicts)
    if exponent:
        assert sum(one.exponent_interval[0] <= exponent <= one.exponent_interval[1] for one in verdicts) >= 11


def test_whole_launches_tell_quadratic_from_linear():
    states = [
        [verdict_on(grown(lambda n, p=p: n**p, noise=seed, interleaves=False)[0]).state for seed in range(24)]
        for p in (1, 2)
    ]
    assert ("changed" in states[0], "same" in states[1], states[1].count("changed") >= 20) == (False, False, True)


def test_the_fair_exponent_can_be_given_and_sizes_come_in_any_order():
    result, _ = grown(lambda n: n**2, sizes=(4000, 1000, 2000), growth=2)
    assert (result.status, [case.params["n"] for case in result.cases]) == (0, [1000, 2000, 4000])


def test_a_size_that_would_never_end_is_cut_short_and_larger_ones_are_spared():
    result, machine = grown(lambda n: n if n < 3 else 1e9, sizes=(1000, 2000, 4000, 8000))
    (finding,) = result.findings
    assert (finding.kind, finding.from_, finding.to, finding.at_least) == ("blowup", "1000", "4000", True)
    assert machine.spent_s < 100


def test_a_loop_that_copies_its_carry_is_quadratic():
    result = measured(
        f"jaxscale run {EXAMPLES}/queue_scan_quadratic.py:build --size orders=4e3,16000,32000 --jax {NEW} --metric run",
        1,
    )
    (finding,) = result["findings"]
    assert (finding["kind"], finding["axis"], finding["from"], finding["to"]) == ("blowup", "size", "4000", "32000")
    assert 1.6 < finding["exponent"] < 2.6
    assert "--size orders=4000,16000,32000" in finding["command"]


def test_memory_that_grows_with_devices_under_a_fixed_total_is_a_blow_up():
    write("app.py", "import jax, numpy\nkept = numpy.ones(10_000_000 * jax.device_count())")
    done = command(f"jaxscale run app.py --devices 1,8 --scaling split --metric memory --jax {NEW}", 1)
    assert "more memory than at 1" in done.stdout


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--size n=1000,2000", "at least three sizes"),
        ("--size n=1,1,2", "at least three sizes"),
        ("--size n=1,000,2,000,4,000", "positive number"),
        ("--size n=1k,2k,4k", "positive number"),
        ("--size n=1,2,4 --vary n=1,2", "choose one"),
        ("--growth 2", "of a --size"),
        ("--scaling strong", "each, or split"),
        (f"--size n=1,2,4 --jax {NEW}", "{n} is used nowhere"),
    ],
)
def test_bad_input_names_its_cause(options, words):
    assert words in refusal(f"jaxscale run {write('app.py', 'print(1)')} {options}")
