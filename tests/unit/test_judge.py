import pytest
from jaxscale.axes import AXES, JAX
from jaxscale.judge.findings import findings_for
from jaxscale.judge.schedule import Effort, cut_for, due
from jaxscale.judge.summary import by_case
from jaxscale.judge.verdicts import verdicts_for
from jaxscale.judge.warnings import warnings_for
from jaxscale.model.comparisons import Comparison
from jaxscale.model.launches import Placement
from jaxscale.publish.wording import sentence
from msgspec.structs import replace

from support import HARDWARE, case_id, record


def along(axis, count, **fields):
    return Comparison(AXES[axis], case_id(**fields), case_id(**{axis: count}, **fields), "1", str(count))


RELEASES = Comparison(JAX, case_id("0.5.0"), case_id("0.6.0"), "0.5.0", "0.6.0")


def launches_of(comparison, before, after, rounds=13):
    sides = ((comparison.baseline, before), (comparison.other, after))
    return by_case(record(case, n, **fields) for n in range(rounds) for case, fields in sides)


def judged(comparison, before, after, rounds=13):
    cases = [comparison.baseline, comparison.other]
    launches = launches_of(comparison, before, after, rounds)
    return findings_for(cases, [comparison], launches, verdicts_for([comparison], launches))


@pytest.mark.parametrize(
    ("comparison", "fair"),
    [
        (along("ranks", 2), 1),
        (along("ranks", 3), 1.5),
        (along("devices", 8), 4),
        (along("devices", 8, split=("devices",)), 1),
        (along("devices", 8, platform="gpu"), 1),
    ],
)
def test_fair_share_on_two_cores(comparison, fair):
    assert (
        comparison.axis.fair_ratio(comparison, record(comparison.baseline).context, record(comparison.other).context)
        == fair
    )


def test_fair_share_is_that_of_the_most_crowded_node():
    comparison = along("ranks", 8)
    spread = tuple(Placement("0-3", node=rank // 4, host=rank // 4) for rank in range(8))
    context = replace(record(comparison.other).context, placements=spread, host_cores=(4.0, 2.0))
    assert comparison.axis.fair_ratio(comparison, record(comparison.baseline).context, context) == 2


def test_blow_up_reports_ratio_and_excess():
    (finding,) = judged(along("ranks", 3), {"run_s": 0.16}, {"run_s": 3.84})
    assert (finding.kind, finding.ratio, finding.excess, finding.from_, finding.to) == ("blowup", 24, 16, "1", "3")


def test_a_sentence_says_which_count_differs():
    (blown,) = judged(along("ranks", 3, devices=2), {"run_s": 0.1}, {"run_s": 2.0})
    assert "slower than at 1 rank (" in sentence(blown)
    (hung,) = judged(along("devices", 2), {"run_s": 0.1}, {"outcome": "hang"})
    assert sentence(hung).endswith("fine at 1 device")


def test_blow_up_must_lose_ten_milliseconds():
    assert judged(along("devices", 2), {"run_s": 1e-5}, {"run_s": 5e-3}) == []


def test_a_baseline_that_fills_the_machine_may_slow_down_by_its_rank_count():
    large = {"hardware": replace(HARDWARE, cores=16.0)}
    assert judged(along("ranks", 8), {"run_s": 1, "cpu_s": 16, **large}, {"run_s": 8, **large}) == []
    assert judged(along("ranks", 8), {"run_s": 1, "cpu_s": 1, **large}, {"run_s": 8, **large})[0].kind == "blowup"


def test_compile_time_does_not_excuse_a_programs_blow_up():
    before = {"run_s": 1.45, "first_call_s": 4.6, "compile_s": 3.1, "import_s": 2.0, "cpu_s": 8.5}
    after = {"run_s": 18, "first_call_s": 24, "compile_s": 6.1, "import_s": 3.8}
    (finding,) = judged(along("ranks", 3, is_program=True), before, after)
    assert (finding.kind, finding.metric) == ("blowup", "run")


def test_a_slower_run_is_not_also_a_slower_first_call():
    findings = judged(RELEASES, {"run_s": 1, "first_call_s": 1.2}, {"run_s": 2, "first_call_s": 2.2})
    assert [(finding.kind, finding.metric) for finding in findings] == [("regression", "run")]


def test_different_hardware_is_never_compared():
    assert judged(RELEASES, {"run_s": 1}, {"run_s": 9, "hardware": replace(HARDWARE, cpu="Other")}) == []


def test_too_few_pairs_are_inconclusive():
    assert [finding.kind for finding in judged(RELEASES, {"run_s": 1}, {"run_s": 2}, rounds=1)] == ["inconclusive"]


@pytest.mark.parametrize(
    ("before", "after", "kinds"),
    [
        ("ok", "crash", ["failure"]),
        ("hang", "ok", ["recovery"]),
        ("hang", "hang", ["failure", "failure"]),
        ("unsupported", "crash", ["failure"]),
        ("ok", "unsupported", []),
    ],
)
def test_failures_and_recoveries(before, after, kinds):
    sides = [{"outcome": outcome, "run_s": 1 if outcome == "ok" else None} for outcome in (before, after)]
    assert [finding.kind for finding in judged(RELEASES, *sides, rounds=2)] == kinds


def test_a_long_job_is_cut_short_and_decided_in_two_pairs():
    comparison, baseline = along("ranks", 3), {"run_s": 40, "wall_s": 41}
    cut = cut_for(comparison.other, [comparison], by_case([record(comparison.baseline, **baseline)]))
    assert 180 < cut.first_call_s < 220
    stopped = {"run_s": cut.first_call_s, "outcome": "timeout", "cut_short": True}
    launches = launches_of(comparison, baseline, stopped, rounds=2)
    assert due([comparison.baseline, comparison.other], [comparison], launches, Effort()) == set()
    (finding,) = judged(comparison, baseline, stopped, rounds=2)
    assert (finding.kind, finding.at_least) == ("blowup", True)
    assert cut_for(comparison.baseline, [comparison], launches) is None


def test_a_failure_that_comes_sometimes_is_counted():
    case = case_id()
    launches = by_case([record(case, 0, outcome="crash"), record(case, 1, 1), record(case, 2, 1)])
    assert due([case], [], launches, Effort()) == {case}
    assert findings_for([case], [], launches, [])[0].detail.startswith("1 of 3 launches")


def test_other_load_is_warned_of():
    quiet = record(case_id(), run_s=1)
    assert warnings_for(by_case([quiet])) == []
    assert "1 cores busy" in warnings_for(by_case([replace(quiet, context=replace(quiet.context, other_load=1.0))]))[0]
