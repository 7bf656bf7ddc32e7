"""Searches of real releases."""

from pathlib import Path

import pytest
from jaxscale.frontends.operations import bisect
from jaxscale.model.request import Request
from jaxscale.store.runs import read_runs

from support import command, measured, write, write_project

pytestmark = pytest.mark.long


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


def test_an_indirect_dependency_is_not_mistaken_for_jax():
    step, found = step_and_pins(
        "0.4.25..0.4.26", " return time.sleep, (0.002 if version('ml_dtypes') == '0.3.2' else 0.03,)"
    )
    assert step.package_note == "ml-dtypes 0.3.2 -> 0.4.0: swapping it alone moves the change"
    assert found == ("ml-dtypes<=0.3.2",)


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
