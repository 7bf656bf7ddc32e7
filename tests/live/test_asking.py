"""--vary, --threshold, --metric and --budget, and what the terminal shows."""

import os
import pty
import re
import subprocess

import jaxscale
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jaxscale.frontends.operations import explain
from jaxscale.frontends.planning import resolve, target_of
from jaxscale.frontends.spans import resolve_span
from jaxscale.model.readers import variants
from jaxscale.model.request import Request
from jaxscale.publish import terminal
from jaxscale.publish.columns import lay_out
from jaxscale.store.runs import read_runs
from jaxscale.study.bisect.bisection import search
from jaxscale.study.explain.remedies import variables
from jaxscale.study.study import studying
from msgspec.structs import replace

from support import BIN, NEW, RESULTS, command, measured, refusal, write

pytestmark = pytest.mark.long

SLEEPS = "import time\ndef build(ms, name='a'):\n return time.sleep, (ms / 1000,)\nbuild.params = {'ms': [1, 2, 3]}"


def test_vary_overrides_declared_values_reads_literals_and_crosses_names():
    write("app.py", SLEEPS)
    vary = variants("--vary", ["ms=5, 2.5", "name='a,b',None", "ms=5"])
    plan = resolve(Request("app.py:build", jax=NEW, vary=vary))
    assert [(*dict(case.params).values(), case.copy) for case in plan.cases] == [
        (ms, name, copy) for ms, copy in ((5, 0), (2.5, 0), (5, 1)) for name in ("a,b", None)
    ]
    assert [one.axis.parameter for one in plan.comparisons].count("ms") == 4


def test_vary_fills_in_arguments_and_variables():
    write(
        "app.py",
        "import os, sys, time\nassert os.environ['SAME'] == sys.argv[1][2:]\ntime.sleep(float(sys.argv[1][2:]))",
    )
    done = command(
        f"jaxscale run app.py --jax {NEW} --vary s=0.02,0.2 --env 'SAME={{s}}' --results results -- 's={{s}}'", 1
    )
    assert "slower than with s=0.02" in done.stdout
    assert "--vary s=0.02,0.2 --env 'SAME={s}' -- 's={s}'" in done.stdout
    command("jaxscale report --results results")
    assert "--vary s=0.02,0.2" in (RESULTS / "report.html").read_text()


@pytest.mark.parametrize(("option", "state", "excludes"), [("", "same", 1.2), ("--threshold 5%", "changed", None)])
def test_threshold(option, state, excludes):
    write("app.py", SLEEPS)
    result = measured(f"jaxscale run app.py:build --jax {NEW} --vary ms=20,22 --metric run {option}", None)
    assert [(one["metric"], one["state"], one["excludes"]) for one in result["verdicts"]] == [("run", state, excludes)]


@pytest.mark.parametrize("verb", ["run", "explain", "bisect"])
def test_a_budget_that_runs_out_before_a_pair_has_measured_nothing(verb):
    write(
        "app.py", "import time, jax\ndef build():\n return time.sleep, (600 if jax.__version__ == '0.4.26' else 0.002,)"
    )
    done = command(f"jaxscale {verb} app.py:build --jax 0.4.25,0.4.26 --budget 4 --results results", 2)
    assert "1 not measured" in done.stdout.splitlines()[-1]
    assert "the budget ran out" in done.stderr
    assert "newest good release  0" not in done.stdout
    assert {one.state for run in read_runs(RESULTS) for one in run.verdicts} <= {"not-measured"}


def test_a_long_measurement_says_so_after_its_first_launch(monkeypatch, capsys):
    monkeypatch.setattr("jaxscale.measure.meter._WORTH_ANNOUNCING_S", 0.5)
    jaxscale.run(write("app.py", "import time\ntime.sleep(0.5)"), jax=NEW)
    assert len(re.findall(r"this will take about \d+ s more", capsys.readouterr().err)) == 1


def test_a_terminal_gets_one_live_bar_that_tells_compiling_from_running(new):
    write(
        "app.py",
        """
        import time, jax
        def chain(x):
            for n in range(80):
                x = jax.lax.cond(x[0] > n, lambda v: v.sort(), lambda v: v.cumsum(), x)
            return x
        jax.jit(chain)(jax.numpy.ones(8))
        time.sleep(0.6)
        """,
    )
    ours, theirs = pty.openpty()
    options = {"stdout": subprocess.DEVNULL, "stderr": theirs, "env": os.environ | {"TERM": "xterm"}}
    with subprocess.Popen([BIN / "jaxscale", "run", "app.py", "--jax", NEW], **options):
        os.close(theirs)
        screen = b""
        with pytest.raises(OSError, match="Input/output"):  # which is how a terminal ends
            while True:
                screen += os.read(ours, 4096)
    assert re.search(r"\[#+ *\] 1/3 launches, \d+ s left; compiling: app.py", screen.decode())
    assert "; run: app.py" in screen.decode()


words = st.text("abcdefgh=.-", min_size=1, max_size=30)


@given(st.lists(st.lists(words, min_size=1, max_size=6), min_size=1, max_size=4), st.integers(1, 12))
def test_a_table_fits_80_columns_and_breaks_no_word(labels, columns):
    rows = [(" ".join(label), *(f"{n}.25 ms 14x" for n in range(columns))) for label in labels]
    table = lay_out(("time per call", *(f"{n} ranks" for n in range(columns))), rows)
    assert max(map(len, table.splitlines())) <= 80
    assert {word for label in labels for word in label} <= set(table.split())
    assert all(table.count(f" {n}.25 ms 14x") == len(rows) for n in range(columns))


def test_explain_tries_long_shots_in_halves_and_folds_what_it_rejects(monkeypatch, capsys):
    names = [f"SWITCH_{n}" for n in range(16)]
    long_shots = [replace(variables(f"{name}=1"), is_long_shot=True) for name in names]
    monkeypatch.setattr("jaxscale.study.explain.remedies.switches", lambda evidence: long_shots)
    write(
        "app.py",
        """
        import os, time, jax
        def build():
            return time.sleep, (0.002 if "SWITCH_11" in os.environ or jax.device_count() == 1 else 0.05,)
        """,
    )
    result = explain(Request("app.py:build", jax=NEW, devices=(1, 2), metrics=("run",), results=RESULTS))
    assert [cure.setting for cure in result.findings[0].cures] == ["SWITCH_11=1"]
    screened = {one.case for one in read_runs(RESULTS)[0].launches if one.case.is_experiment and not one.bursts}
    assert len(screened) == 9
    terminal.show(result)
    printed = capsys.readouterr()
    assert ("no cure" in printed.out, len(result.findings[0].tried)) == (False, 15)
    assert printed.err.index("so far: blow-up") < printed.err.index("confirming")


def test_explain_waits_out_a_timeout_once():
    write("app.py", "import time, jax\ndef build():\n return time.sleep, (600,)")
    command(f"jaxscale explain app.py:build --jax {NEW} --timeout 5 --results results", 1)
    (run,) = read_runs(RESULTS)
    assert [one.failure.detail.partition(",")[0] for one in run.launches] == [
        "timed out after 5 s",
        "timed out after 2.5 s",
    ]


def test_bisect_tells_the_largest_step_first():
    write(
        "app.py",
        """
        import time, jax
        def build():
            return time.sleep, ({"0.4.25": 0.002, "0.4.26": 0.003, "0.4.30": 0.003}.get(jax.__version__, 0.06),)
        """,
    )
    request = Request("app.py:build", jax="0.4.25,0.4.26,0.4.30,0.4.31", metrics=("run",), results=RESULTS)
    told = []

    def tell(step):
        told.append((step.to, sum(one.case.environment == "0.4.25" for one in read_runs(RESULTS)[0].launches)))

    span = resolve_span(request, target_of(request))
    with studying("bisect", span.plan, request) as study:
        search(study, span, tell, blames=False)
    assert [to for to, _ in told] == ["0.4.31", "0.4.26"]
    assert told[0][1] == 1  # the small step has had no more than its first launch


def test_a_variant_that_fails_is_a_failure_even_if_it_comes_first():
    write("app.py", "def build(n):\n return int, (n,), lambda answer: answer == 2")
    assert [one.outcome for one in jaxscale.run("app.py:build", jax=NEW, vary={"n": [1, 2]}).problems] == [
        "wrong-result"
    ]


def test_a_budget_too_short_for_anything_is_no_pass():
    assert "before a launch had ended" in refusal(
        f"jaxscale run {write('app.py', 'import jax')} --jax {NEW} --budget 0.01"
    )


def test_a_bisection_that_runs_out_of_time_still_reports_the_crash_that_it_saw():
    write(
        "app.py",
        "import os, time, jax\n{'0.4.25': int, '0.4.26': os.abort}.get(jax.__version__, lambda: time.sleep(600))()",
    )
    result = measured("jaxscale bisect app.py --jax 0.4.25,0.4.26,0.4.31 --budget 6", 1)
    assert [(one["kind"], one["to"]) for one in result["findings"]] == [("failure", "0.4.26")]


def test_variants_that_end_alike_stay_apart():
    write("app.py", "print()")
    vary = variants("--vary", ["data=/a/x.npy,/b/x.npy,"])
    plan = resolve(Request("app.py", ("{data}",), jax=NEW, vary=vary))
    assert [(one.start, one.end, one.other.copy) for one in plan.comparisons] == [("/a/x.npy", "/b/x.npy", 0)]
    assert "/b/" not in repr(plan.cases[1].id)
