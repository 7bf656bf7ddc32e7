"""Ways in which a fault could pass as "no findings"."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jaxscale
import pytest
from jaxscale.axes import JAX, RANKS
from jaxscale.judge.conclusion import conclude
from jaxscale.judge.summary import by_case
from jaxscale.judge.verdicts import judge
from jaxscale.model.launches import Failure, Placement
from jaxscale.publish.wording import conclusion
from jaxscale.targets.files import file_subjects
from jaxscale.worker.phases import Phase
from msgspec.structs import replace

from simulation import NEWER, OLDER, plan_of, verdict_on
from support import NEW, OLD, case_id, command, launch_once, measured, record, refusal, write

BEFORE, AFTER = case_id(OLDER), case_id(NEWER)


def pairs(count, before, after, other=AFTER):
    return by_case(
        record(case, n, **fields) for n in range(count) for case, fields in ((BEFORE, before), (other, after))
    )


def test_a_faster_first_call_does_not_end_the_look_at_a_slower_run():
    before, after = {"run_s": 0.1, "first_call_s": 12, "wall_s": 13}, {"run_s": 0.25, "first_call_s": 3, "wall_s": 4}
    (early,) = judge([JAX.between(BEFORE, AFTER)], pairs(2, before, after))
    assert early.wanted
    result = conclude(plan_of(releases=(OLDER, NEWER)), pairs(7, before, after))
    assert [(one.kind, one.metric) for one in result.findings] == [("regression", "run"), ("improvement", "first_call")]


def test_a_lower_bound_is_never_the_same():
    stopped = {"run_s": 1.0, "outcome": "timeout", "failure": Failure("timed out", Phase.TIMED_CALLS)}
    (ruling,) = judge([JAX.between(BEFORE, AFTER)], pairs(13, {"run_s": 1.0}, stopped))
    assert (ruling.verdicts[0].state, ruling.verdicts[0].at_least) == ("inconclusive", True)


def test_a_stopped_warm_up_says_nothing_about_later_calls():
    stopped = {"run_s": 30, "outcome": "timeout", "cut_short": True, "failure": Failure("cut short", Phase.FIRST_CALL)}
    launches = pairs(2, {"run_s": 0.001, "first_call_s": 4, "wall_s": 5}, {**stopped, "wall_s": 31})
    result = conclude(plan_of(releases=(OLDER, NEWER)), launches)
    assert [(one.kind, one.metric) for one in result.findings] == [("regression", "first_call")]
    assert verdict_on(result).state == "not-measured"


@pytest.mark.parametrize(("other_load", "state"), [(0.0, "same"), (0.9, "inconclusive")])
def test_a_baseline_that_already_spins_proves_nothing(other_load, state):
    three = case_id(OLDER, ranks=3)
    launches = pairs(5, {"run_s": 1.4, "cpu_s": 1.5, "pool_cpu_s": 0.7, "core_wait_s": 1.2}, {"run_s": 2.0}, three)
    loaded = {"other_load": other_load, "placements": (Placement("0-1", threads=2),)}
    launches[BEFORE] = [replace(one, context=replace(one.context, **loaded)) for one in launches[BEFORE]]
    result = conclude(plan_of(ranks=(1, 3)), launches)
    assert (verdict_on(result).state, state.replace("same", "no findings") in conclusion(result)) == (state, True)
    assert result.verdicts[0].axis == RANKS.name


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core starts one BLAS thread")
def test_a_real_blow_up_under_load_is_never_the_same():
    write(
        "app.py",
        "import numpy, scipy.linalg\ndef build():\n return scipy.linalg.lu_factor, (numpy.random.rand(400, 400),)",
    )
    two_cpus = {"preexec_fn": lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])}
    with subprocess.Popen([sys.executable, "-c", "while True: pass"], **two_cpus) as load:
        try:
            result = measured(f"jaxscale run app.py:build --ranks 1,3 --jax {NEW}", None, **two_cpus)
        finally:
            load.kill()
    assert result["verdicts"][0]["state"] in ("changed", "inconclusive")
    assert result["findings"]


def test_where_nothing_can_be_measured_the_python_gate_fails_too():
    write("app.py", "import jax\njax.no_such_function")
    result = jaxscale.run("app.py", jax=NEW, devices=[1, 2])
    assert (result.status, [one.kind for one in result.problems], result.findings) == (2, ["not-measured"], ())
    assert {one.state for one in result.verdicts} == {"not-measured"}


@pytest.mark.parametrize(("lost_on", "status"), [((), 0), ((OLD, NEW), 0), ((NEW,), 2)], ids=["none", "both", "newer"])
@pytest.mark.parametrize("position", [0, 1])
def test_each_parameter_set_has_its_own_baseline(lost_on, status, position):
    plans = [plan_of(releases=(OLD, NEW), params=(("n", n),)) for n in range(3)]
    plan = replace(
        plans[0], cases=sum((one.cases for one in plans), ()), comparisons=sum((one.comparisons for one in plans), ())
    )

    def outcome(case):
        # Another set that runs nowhere must not hide this one's loss.
        never_runs = status == 2 and case.params == (("n", 1 - position),)
        return (
            "unsupported" if never_runs or (case.params == (("n", position),) and case.environment in lost_on) else "ok"
        )

    ids = [case.id for case in plan.cases]
    launches = by_case(
        record(one, n, 1 if outcome(one) == "ok" else None, outcome(one)) for one in ids for n in range(5)
    )
    result = conclude(plan, launches)
    assert (result.status, bool(result.problems)) == (status, bool(status))


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("product.ipynb", '{"cells": [], "nbformat": 4}', "has no code cells"),
        ("settings.json", '{"steps": 3}', "not a Python program"),
        ("job.sh", "#!/bin/sh\npython app.py --steps 3", "not a Python program"),
        ("test_speed.py", "import jax\ndef test_product():\n jax.devices()", "test_speed.py:FUNCTION"),
        ("named.py", "import jax\nargs = [jax.numpy.ones(3)]\ndef work():\n return abs, args", "type named.py:work"),
        ("work.py", "import jax\nx = jax.numpy.ones(3)\ndef make():\n return abs, (x,)", "type work.py:make"),
    ],
)
def test_a_file_that_would_do_nothing_is_refused(name, text, advice):
    assert advice in refusal(f"jaxscale run {write(name, text)} --ranks 1,2 --jax {NEW}")


def test_a_program_that_does_no_work_is_not_measured_and_a_gate_can_say_so():
    write("app.py", "def main():\n print('never called')")
    done = command(f"jaxscale run app.py --jax {NEW},{NEW}")
    assert ("no work worth timing" in done.stderr, "app.py:FUNCTION" in done.stderr) == (True, True)
    assert done.stdout.splitlines()[-1] == f"no problem shown; 1 comparison (jax {NEW}, {NEW}): 1 not measured"
    assert jaxscale.run("app.py", jax=[NEW, NEW], fail_on="not-measured").status == 1


def test_a_call_that_does_no_work_is_said_to():
    write("app.py", "def build():\n done = sum(range(10**6))\n return (lambda: done), ()")
    assert "no work worth timing" in jaxscale.run("app.py:build", jax=NEW).warnings[0]
    write("app.py", "def build():\n return (lambda: (n for n in range(9))), ()")
    assert "returns a generator" in refusal(f"jaxscale run app.py:build --jax {NEW}")


def test_a_repeated_option_adds_values():
    write("app.py", "import time\ntime.sleep(0.02)")
    cases = measured(f"jaxscale run app.py --jax {NEW} --jax {OLD} --ranks 1 --ranks=2", None)["cases"]
    assert [(one["ranks"], one["jax"]) for one in cases] == [(1, NEW), (1, OLD), (2, NEW), (2, OLD)]


@pytest.mark.parametrize(
    ("arguments", "meant"),
    [
        (f"app.py --jax {OLD} {NEW}", f"--jax {OLD},{NEW}"),
        (f"--jax {OLD}, v{NEW} app.py", f"--jax {OLD},v{NEW}"),
        ("app.py --ranks 1 2", "--ranks 1,2"),
        ("app.py --devices=1 2 4", "--devices 1,2"),
        (f"app.py --python {sys.prefix} {sys.executable}", f"--python {sys.prefix},{sys.executable}"),
        ("app.py --env A=1 B=2", "--env A=1 --env B=2"),
    ],
)
def test_a_value_after_a_space_does_not_go_to_the_program(arguments, meant):
    write("app.py", "")
    assert f"write {meant}" in refusal(f"jaxscale run {arguments}")


RESUMES = """
    import os, time, jax
    step = int(open("ckpt.txt").read()) if os.path.exists("ckpt.txt") else 0
    for step in range(step, 4):
        time.sleep(0.25 if jax.__version__ == "{slow}" else 0.05)
        open("ckpt.txt", "w").write(str(step + 1))
"""


def test_a_program_that_resumes_from_its_checkpoint_is_caught_and_can_start_clean():
    write("app.py", RESUMES.format(slow=NEW))
    message = refusal(f"jaxscale run app.py --jax {OLD},{NEW}")
    assert ("own output" in message, "wrote ckpt.txt" in message, "--prepare" in message) == (True, True, True)
    assert Path("ckpt.txt").read_text() == "4"
    result = jaxscale.run("app.py", jax=[OLD, NEW], prepare="rm -f ckpt.txt")
    assert ("regression", "run") in [(one.kind, one.metric) for one in result.problems]


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("os.mkdir('out')", "out"),
        ("if not os.path.exists('out/a'):\n time.sleep(0.3); os.system('mkdir out; touch out/a')", "out"),
        ("if not os.path.exists(ELSEWHERE):\n time.sleep(0.3); open(ELSEWHERE, 'w')", "done.flag"),
    ],
    ids=["fails", "native", "elsewhere"],
)
def test_other_ways_to_find_ones_own_output(code, name, tmp_path_factory):
    write("app.py", f"import os, time\nELSEWHERE = '{tmp_path_factory.mktemp('other')}/done.flag'\n{code}")
    result = jaxscale.run("app.py", jax=[NEW, NEW])
    assert (result.status, result.findings) == (2, ())
    assert f"wrote {name}," in result.problems[0].detail
    assert "same" not in [one.state for one in result.verdicts]


def test_a_first_call_from_the_programs_own_cache_is_not_measured():
    write(
        "app.py",
        """
        import time, jax
        jax.config.update("jax_compilation_cache_dir", "compiled")
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        jax.jit(lambda x: x.sort().cumsum())(jax.numpy.ones(8))
        time.sleep(0.3)
        """,
    )
    launch_once("app.py")  # so that no launch of the run compiles
    result = jaxscale.run("app.py", jax=[NEW, NEW])
    assert verdict_on(result, "first_call").state == "not-measured"
    (advice,) = (one.rpartition("--env ")[2] for one in result.warnings if "persistent cache" in one)
    assert launch_once("app.py", env=(advice,)).cache_hits == 0


@pytest.mark.parametrize(
    "ending",
    [
        "atexit.register(work)",
        "multiprocessing.Process(target=work).start()",
        "threading.Thread(target=work).start()",
        "weakref.finalize(time, work)",
        "class Saver:\n def __del__(self): work()\nsaver = Saver()",
        "import jax\natexit.register(lambda: (jax.numpy.ones(3), work()))",
    ],
)
def test_work_that_python_finishes_at_exit_is_timed(ending):
    write("app.py", f"import atexit, multiprocessing, threading, time, weakref\ndef work(): time.sleep(0.6)\n{ending}")
    assert launch_once("app.py").run_s >= 0.6


@pytest.mark.parametrize(
    "declaration",
    [
        "S = [1]; S += [2]; build.params = {'n': S}",
        "S = [1]\nS.append(2)\nbuild.params = {'n': S}\nS = 'something else'",
        "build.params = {'n': [1]}\nbuild.params['n'].append(2)",
        "build.params = {}\nfor name in 'n':\n build.params[name] = [k + 1 for k in range(2)]",
        "S = [1]\nif len(S) == 1:\n S = [1, 2]\nbuild.params = dict(n=S)\nif __name__ == '__main__':\n S = jax.f()",
        "def sizes(): return [1, 2]\nS = jax.numpy.ones(3)\nS = sizes()\nbuild.params = {'n': S}",
    ],
)
def test_params_are_what_the_file_makes_of_them(declaration):
    write("app.py", f"import jax\ndef build(n): pass\n{declaration}")
    assert [one.params for one in file_subjects("app.py:build", Path.cwd())] == [(("n", 1),), (("n", 2),)]


@pytest.mark.parametrize(
    "declaration", ["S = [1]\nbuild.params = {'n': S}\nT = S\nT += [2]", "setattr(build, 'params', {'n': [1, 2]})"]
)
def test_params_that_cannot_be_read_are_refused(declaration):
    write("app.py", f"def build(n=1):\n return abs, (n,)\n{declaration}")
    assert "build.params is {'n': [1, 2]} once the file has run" in refusal(f"jaxscale run app.py:build --jax {NEW}")


def test_a_changed_answer_comes_first_and_fails_only_a_stricter_gate():
    write(
        "app.py",
        f"""
        import time, jax, numpy
        def build():
            new = jax.__version__ == "{NEW}"
            return (lambda: (time.sleep(0.002 if new else 0.02), numpy.full(3, 1.0 + new))[1]), ()
        """,
    )
    done = command(f"jaxscale run app.py:build --jax {NEW},{OLD} --markdown summary.md", 1)
    for text in (done.stdout, Path("summary.md").read_text()):
        assert text.index("changed answer") < text.index("regression")
    done = command(f"jaxscale run app.py:build --jax {OLD},{NEW} --json --fail-on 'changed answer'", 1)
    assert {one["kind"] for one in json.loads(done.stdout)["findings"]} - {"improvement", "inconclusive"} >= {
        "changed-answer"
    }
    assert "choose from" in refusal("jaxscale run app.py:build --fail-on slowdown")
