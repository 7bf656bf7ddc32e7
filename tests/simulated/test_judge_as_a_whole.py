"""The judge with its scheduler and cuts, on simulated machines of 1 to 128 cores."""

import contextlib
import io
import json
import tempfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jaxscale.frontends.asv import comparing
from jaxscale.frontends.asv.suite import Suite
from jaxscale.measure.planning import as_asked
from jaxscale.model.request import Request
from jaxscale.publish import json as json_output
from jaxscale.publish import markdown, terminal
from jaxscale.publish.page.data import page_data
from jaxscale.store.runs import read_runs

from simulation import NEWER, OLDER, Machine, plan_of, verdict_on
from support import write

machines = st.builds(
    Machine,
    cores=st.sampled_from([1, 2, 4, 8, 16, 64, 128]),
    busy_cores=st.sampled_from([1, 3, 128]),
    seconds=st.sampled_from([0.02, 0.5, 40, 600]),
    compile_s=st.sampled_from([0, 0.3, 20]),
    noise=st.integers(0, 719),
    interleaves=st.booleans(),
)
rank_counts = st.sampled_from([2, 3, 4, 8, 32, 256])
many = settings(max_examples=300)


@pytest.mark.parametrize(("cores", "busy_cores", "ranks"), [(2, 1, 3), (4, 3, 4), (8, 8, 3), (16, 3, 8), (16, 16, 8)])
def test_forty_seconds_that_become_six_hundred_are_a_blow_up(cores, busy_cores, ranks):
    machine = Machine(cores, busy_cores, seconds=40)
    machine.planted = {ranks: 600 / machine.fair_seconds(ranks)}
    result = machine.run(plan_of(ranks=(1, ranks)))
    assert [(one.kind, one.metric, one.at_least, one.pairs) for one in result.findings] == [("blowup", "run", True, 2)]
    assert result.status == 1


@many
@given(machines, rank_counts, st.sampled_from([6, 15, 300]))
def test_a_planted_blow_up_is_reported(machine, ranks, factor):
    result = replace(machine, planted={ranks: factor}).run(plan_of(ranks=(1, ranks)))
    assert "blowup" in [one.kind for one in result.problems]
    assert verdict_on(result).state != "same"


def test_a_blow_up_is_found_when_the_larger_count_comes_first():
    result = Machine(seconds=40, planted={4: 7.5}).run(plan_of(ranks=(4, 1)))
    assert [(one.kind, one.from_, one.to) for one in result.problems] == [("blowup", "1", "4")]


@many
@given(machines, rank_counts)
def test_fair_sharing_is_never_a_blow_up(machine, ranks):
    assert machine.run(plan_of(ranks=(1, ranks))).status == 0


@many
@given(machines, st.sampled_from([1.7, 2, 3.5, 50]))
def test_a_planted_regression_is_never_the_same(machine, factor):
    result = replace(machine, planted={NEWER: factor}).run(plan_of(releases=(OLDER, NEWER)))
    assert verdict_on(result).state in ("changed", "inconclusive")
    assert result.findings
    assert factor < 2 or result.status == 1


@many
@given(machines, st.sampled_from([0.1, 1, 1.1, 1.5, 3.3, 4, 20]), st.one_of(st.none(), rank_counts))
def test_a_cut_never_changes_a_verdict(machine, factor, ranks):
    """Without noise, so that both runs see the same launches."""
    plan = plan_of(ranks=(1, ranks)) if ranks else plan_of(releases=(OLDER, NEWER))
    cut, whole = (
        replace(machine, planted={ranks or NEWER: factor}, noise=None, obeys_cuts=obeys) for obeys in (True, False)
    )
    results = cut.run(plan), whole.run(plan)
    assert len({(one.status, verdict_on(one).state) for one in results}) == 1
    assert cut.spent_s <= whole.spent_s


@many
@given(machines, st.sampled_from([0.5, 1, 1.2, 1.4, 2.8, 6]), st.one_of(st.none(), rank_counts))
def test_same_always_has_its_evidence(machine, factor, ranks):
    plan = plan_of(ranks=(1, ranks)) if ranks else plan_of(releases=(OLDER, NEWER))
    for verdict in replace(machine, planted={ranks or NEWER: factor}).run(plan).verdicts:
        if verdict.state == "same":
            assert (verdict.pairs >= 3, verdict.at_least) == (True, False)
            assert verdict.interval[1] <= verdict.excludes
            assert ranks or verdict.metric != "run" or verdict.excludes == (1.2 if machine.interleaves else 1.5)


@pytest.mark.parametrize(
    ("factor", "threshold", "state", "least"),
    [(1, None, "same", 100), (1.3, None, "changed", 95), (1.05, 1.02, "changed", 90)],
)
def test_what_interleaved_pairs_can_tell(factor, threshold, state, least):
    plan = plan_of(releases=(OLDER, NEWER))
    plan = type(plan)(plan.cases, tuple(as_asked(one, Request(threshold=threshold)) for one in plan.comparisons))
    results = (Machine(planted={NEWER: factor}, noise=seed, interleaves=True).run(plan) for seed in range(100))
    assert sum(verdict_on(result).state == state for result in results) >= least


def printed(show, *args):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        show(*args)
    return out.getvalue()


STORIES = {
    "regression": (1, "regression  ", "**regression**", "+", ["worse"]),
    "improvement": (0, "improvement  ", "**improvement**", "-", ["better"]),
    "same": (0, "no findings", "no findings", "", ["same"]),
    "inconclusive": (0, "1 inconclusive", "1 inconclusive", "?", ["maybe-worse", "maybe-better", "open"]),
}


def test_every_output_tells_one_story(monkeypatch):
    write("benchmarks/__init__.py", "")
    write("benchmarks/app.py", "from jaxscale import Cases, Family\nclass App(Family):\n cases = [Cases('../a.py:f')]")
    write("a.py", "def f(): pass")
    suite, told = Suite(Path("benchmarks")), set()
    (subject,) = suite.families["app.App"]._subjects.values()
    monkeypatch.setattr("sys.argv", ["asv", "compare", OLDER, NEWER])
    options = {"only_changed": False, "sort": "name", "split": False, "machine": None, "env_spec": []}
    args = SimpleNamespace(revision1=OLDER, revision2=NEWER, verbose=False, **options)

    @settings(max_examples=60)
    @given(st.sampled_from([0.3, 1, 1.19, 1.25, 1.4, 10]), st.integers(0, 719))
    def check(factor, noise):
        results = Path(tempfile.mkdtemp(dir="."))
        machine = Machine(seconds=0.01, planted={NEWER: factor}, noise=noise)
        result = machine.run(plan_of(releases=(OLDER, NEWER), workload=subject.workload), results)
        verdict = verdict_on(result)
        story = verdict.state if verdict.state != "changed" else "regression" if verdict.is_worse else "improvement"
        status, on_terminal, in_markdown, mark, on_the_page = STORIES[story]
        told.add(story)

        as_json = json.loads(printed(json_output.show, result))
        assert (result.status, as_json["status"], as_json["verdicts"][0]["state"]) == (status, status, verdict.state)
        assert on_terminal in printed(terminal.show, result)
        assert in_markdown in markdown.summary(result)
        assert read_runs(results)[0].verdicts == list(result.verdicts)
        (track,) = page_data(read_runs(results)).machines[0].tracks
        assert track.crossings[track.upgrades[" 0 1"].crossings[0]].moves[0].state in on_the_page
        table = printed(
            comparing.compare, SimpleNamespace(results_dir=str(results), benchmark_dir="benchmarks"), args, suite
        )
        cells = next(line for line in table.splitlines() if "track_run" in line).split("|")
        assert (cells[1].strip(), cells[4].strip(" ~")) == (mark, f"{verdict.ratio:.2f}")

    check()
    assert told == set(STORIES)
