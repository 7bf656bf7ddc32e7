"""The search on simulated histories with recorded noise, and once for real."""

import itertools
import random
from collections import defaultdict
from pathlib import Path
from statistics import median

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jaxscale.axes import JAX
from jaxscale.frontends.operations import bisect
from jaxscale.judge.findings import timing_findings
from jaxscale.judge.schedule import Effort, due
from jaxscale.judge.summary import by_case
from jaxscale.judge.verdicts import verdicts_for
from jaxscale.model.request import Request
from jaxscale.store.runs import read_runs
from jaxscale.study.bisect.advice import bad_releases, pins, requirement
from jaxscale.study.bisect.search import Search
from msgspec.structs import replace

from support import NOISE, case_id, command, measured, record, write, write_project

RELEASES = [f"0.{minor}.{patch}" for minor in range(5, 11) for patch in range(4)]


class Simulated:
    """Each level is a time, an outcome, or the chance of a hang."""

    def __init__(self, levels, seed):
        self.levels, self.random = dict(zip(RELEASES, levels, strict=True)), random.Random(seed)
        times = self.random.choice(NOISE)
        self.noise = itertools.islice(itertools.cycle(one / median(times) for one in times), seed % 60, None)
        self.known, self.count = defaultdict(list), 0

    def launch(self, release, round=0):
        level, self.count = self.levels[release], self.count + 1
        if isinstance(level, tuple):
            level = "hang" if self.random.random() < level[0] else 1
        if isinstance(level, str):
            return record(case_id(release), round, outcome=level)
        return record(case_id(release), round, level * next(self.noise))

    def launches(self, release, count):
        while len(self.known[release]) < count:
            self.known[release].append(self.launch(release))
        return self.known[release]

    def comparison(self, before, after):
        return JAX.between(case_id(before), case_id(after))

    def search(self, how="every_release"):
        """What `bisect` does around a search: launch the chosen releases in rounds until the judge is satisfied."""
        search = Search(self, RELEASES, RELEASES)
        comparisons, fresh = getattr(search, how)(), by_case([])
        cases = list(dict.fromkeys(side for one in comparisons for side in one.sides))
        for round in itertools.count(1):
            if not (wanted := due(cases, comparisons, fresh, Effort())):
                break
            for case in filter(wanted.__contains__, cases[:: (-1) ** round]):
                fresh[case].append(self.launch(case.environment, round))
                self.known[case.environment].append(fresh[case][-1])
        found = search.placed([*timing_findings(verdicts_for(comparisons, fresh)), *search.failure_steps()])
        return [step for step in found if step.kind != "inconclusive"]


def steps(levels, seed=0, how="every_release"):
    return Simulated(levels, seed).search(how)


def places(found):
    return [(step.kind, RELEASES.index(step.to)) for step in found]


seeds = st.integers(0, 10_000)


@given(seeds, st.integers(1, 22), st.integers(1, 22), st.sampled_from([3, 10, 100]))
def test_a_slowdown_and_its_recovery_are_both_found(seed, start, length, factor):
    end = min(start + length, 23)
    levels = [factor if start <= index < end else 1 for index in range(24)]
    assert {("regression", start), ("improvement", end)} <= set(places(steps(levels, seed)))


def test_a_clean_step_just_over_the_threshold_is_found():
    bench = Simulated([1] * 9 + [1.25] * 15, seed=0)
    bench.noise = itertools.cycle([1, 1.01, 0.99])
    assert places(bench.search()) == [("regression", 9)]


def test_flat_histories_give_no_step():
    assert sum(len(steps([1] * 24, seed)) for seed in range(100)) <= 2  # of 2,300 boundaries


@given(seeds, st.integers(1, 23))
def test_halving_finds_a_lasting_step_with_fewer_launches(seed, start):
    bench = Simulated([1] * start + [10] * (24 - start), seed)
    assert ("regression", start) in places(bench.search("by_halving"))
    assert len(bench.known) < 16


def test_halving_looks_between_ends_that_agree():
    assert places(steps([1] * 5 + ["crash"] * 10 + [1] * 9, how="by_halving")) == [("failure", 5), ("recovery", 15)]


def test_a_boundary_beside_a_skipped_release_is_a_range():
    (step,) = steps([1] * 5 + ["unsupported"] * 2 + [10] * 17)
    assert (step.from_, step.to, step.exact) == (RELEASES[4], RELEASES[7], False)


def test_a_failure_that_comes_sometimes_is_placed():
    found = [places(steps([1] * 8 + [(0.5,)] * 8 + [1] * 8, seed)) for seed in range(40)]
    assert sum(one == [("failure", 8), ("recovery", 16)] for one in found) >= 36


def test_advice():
    bench = Simulated([1, 1, 10, 1] + [30] * 3 + [5] * 2 + [1] * 13 + [10] * 2, seed=0)
    bad = bad_releases(RELEASES, bench.search(), ["0.5.0"], bench.known)
    assert requirement("jax", RELEASES, bad, RELEASES) == "jax>=0.5.1,!=0.5.2,!=0.6.*,!=0.7.0,<0.10.2"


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
    bench = Simulated(levels, seed=0)
    found = bench.search()
    found = [replace(step, package=name) for step, name in zip(found, carriers, strict=True)]
    failing = [release for release, level in bench.levels.items() if level == "crash"]
    packages = {release: {"solver": f"1.{8 + index // 4}"} for index, release in enumerate(RELEASES)}
    assert pins(packages, bad_releases(RELEASES, found, failing, bench.known), found) == expected


@pytest.mark.long
def test_a_far_slower_release_is_cut_short_and_still_placed(monkeypatch):
    monkeypatch.setattr("jaxscale.judge.thresholds.NEVER_CUT_BEFORE_S", 1.5)
    monkeypatch.setattr("jaxscale.judge.thresholds.EXPENSIVE_PAIR_S", 1.5)
    write(
        "app.py", "import time, jax\ndef build():\n return time.sleep, (600 if jax.__version__ == '0.4.31' else 0.02,)"
    )
    request = Request(target="app.py:build", jax="0.4.26,0.4.31,0.4.33")
    result = bisect(request, halving=False)
    found = [(one.kind, one.to, one.at_least, one.exact, one.package) for one in result.findings if one.metric]
    assert found == [("regression", "0.4.31", True, False, "jax"), ("improvement", "0.4.33", True, True, "jax")]
    assert (result.advice.requirement, result.advice.pins) == ("jax!=0.4.31", ())


@pytest.mark.long
def test_a_real_search_blames_the_package_that_carries_the_step():
    write(
        "app.py",
        """
        import time, jax, scipy
        def build():
            return time.sleep, (0.002 if scipy.__version__.startswith("1.12") else 0.03,)
        """,
    )
    result = measured("jaxscale bisect app.py:build --jax 0.4.25..0.4.26 --results results", 1)
    (step,) = (one for one in result["findings"] if one["metric"] == "run")
    assert (step["kind"], step["from"], step["to"], step["package"]) == ("regression", "0.4.25", "0.4.26", "scipy")
    assert step["command"] == "jaxscale explain app.py:build --jax 0.4.25,0.4.26"
    assert (result["advice"]["newest_good"], result["advice"]["requirement"]) == ("0.4.25", "jax<0.4.26")
    assert result["advice"]["pins"] == ["scipy<=1.12.0"]
    assert "scipy" in [one.package for one in read_runs(Path("results"))[0].findings]
    command("jaxscale report --results results")
    assert "scipy 1.12.0 -\\u003e 1.13.0" in Path("results/report.html").read_text()


@pytest.mark.long
def test_commands_never_fetch_a_local_project_from_the_index():
    write_project("my folder", "mine", "import jax\nPAUSE = 0.002 if jax.__version__ == '0.4.25' else 0.03")
    write("app.py", "import time, mine\ndef build(): return time.sleep, (mine.PAUSE,)")
    given = "app.py:build --jax 0.4.25,0.4.26 --with './my folder'"
    result = measured(f"jaxscale bisect {given} --results results", 1)
    (step,) = (one for one in result["findings"] if one["metric"] == "run")
    assert step["command"] == f"jaxscale explain {given}"

    command("jaxscale report --results results")
    assert "0.4.25,0.4.26 --with PATH/TO/mine" in Path("results/report.html").read_text()

    command("jaxscale explain app.py:build --jax 0.4.25 --with './my folder' --upstream out")
    pins = Path("out/side-1/requirements.txt").read_text().splitlines()
    assert [line for line in pins if "==" not in line] == ["# mine 1 is not from the index"]
    assert "pip install --no-deps PATH/TO/mine" in Path("out/report.md").read_text()


def step_and_pins(releases, body):
    write("app.py", f"import time, jax\nfrom importlib.metadata import version\ndef build():\n{body}")
    result = bisect(Request(target="app.py:build", jax=releases), halving=False)
    (step,) = (one for one in result.findings if one.metric == "run")
    return step, result.advice.pins


@pytest.mark.long
def test_an_indirect_dependency_is_not_mistaken_for_jax():
    step, found = step_and_pins(
        "0.4.25..0.4.26", " return time.sleep, (0.002 if version('ml_dtypes') == '0.3.2' else 0.03,)"
    )
    assert step.package_note == "ml-dtypes 0.3.2 -> 0.4.0: swapping it alone moves the change"
    assert found == ("ml-dtypes<=0.3.2",)


@pytest.mark.long
def test_packages_that_only_work_together_are_pinned_together():
    """diffrax 0.7.2 requires optimistix 0.1.0, which breaks the implicit solvers of diffrax 0.7.1."""
    body = """
        import diffrax, os
        if (version('diffrax'), version('optimistix')) == ('0.7.1', '0.1.0'):
            os.abort()
        return time.sleep, (0.002 if version('diffrax') == '0.7.1' else 0.03,)
    """
    step, found = step_and_pins("0.9.0..0.9.0.1", body)
    assert (step.package, step.tied_packages) == ("diffrax", ("optimistix",))
    assert found == ("diffrax<=0.7.1", "optimistix<=0.0.11")
