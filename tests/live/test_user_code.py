"""Users' workloads and programs, run as they are."""

import json
import os
from pathlib import Path

import jaxscale
import pytest
from jaxscale.judge.answers import difference

from support import NEW, OLD, command, launch_once, measured, write, write_project

pytestmark = pytest.mark.long


def test_json_has_the_designed_shape_and_controls(new):
    write(
        "app.py",
        "def build(n):\n return sum, (range(9000),)\nSIZES = [2**k for k in (1, 2)]\nbuild.params = {'n': SIZES}",
    )
    result = measured(f"jaxscale run app.py:build --jax 'v{NEW}' --devices '1, 1'")
    assert result["schema"] == 1
    assert [(case["params"], case["jax"], case["devices"]) for case in result["cases"]] == [
        ({"n": n}, NEW, 1) for n in (2, 2, 4, 4)
    ]
    assert {"workload", "ranks", "outcome", "launches", "failures", "run_s", "first_call_s", "detail"} <= set(
        result["cases"][0]
    )


def test_the_file_is_loaded_before_jax():
    write(
        "app.py",
        """
        import os
        os.environ["JAX_ENABLE_X64"] = "1"
        os.environ["XLA_FLAGS"] = "--xla_cpu_enable_fast_math=false"
        import jax
        def build():
            return jax.numpy.ones, (3,), lambda ones: ones.dtype == "float64" and jax.device_count() == 2
        """,
    )
    assert launch_once("app.py:build", devices=(2,)).outcome == "ok"


@pytest.mark.parametrize("release", [OLD, NEW])
def test_donated_arguments(release):
    write(
        "app.py",
        """
        import jax
        def build():
            step = jax.jit(lambda state, by: {"x": state["x"] + by}, donate_argnums=0)
            return step, ({"x": jax.numpy.ones(1000)}, 2.0), lambda state: (state["x"] == 3).all()
        """,
    )
    assert launch_once("app.py:build", jax=release).outcome == "ok"


def test_work_that_is_not_returned_is_still_waited_for():
    write(
        "app.py",
        """
        import time, jax, numpy as np
        def build():
            slow = lambda x: (time.sleep(0.05), np.asarray(x))[1]
            step, kept = jax.jit(lambda x: jax.pure_callback(slow, x, x @ x)), {}
            return (lambda x: kept.update(x=step(x))), (jax.numpy.ones((200, 200)),)
        """,
    )
    assert launch_once("app.py:build").run_s >= 0.05


def test_peak_memory_is_the_cases_own():
    write(
        "app.py",
        "import numpy\ndef build(mb):\n return (lambda: numpy.ones(mb * 125_000).sum()), ()\n"
        "build.params = {'mb': [400, 1]}",
    )
    large, small = launch_once("app.py:build")
    assert large.memory - small.memory == pytest.approx(400e6, rel=0.1)


def test_changed_answer_is_a_notice_and_rounding_is_not():
    write(
        "app.py",
        f"""
        import jax, numpy as np
        from numpy.random import rand
        def build(how):
            new = jax.__version__ == "{NEW}"
            x = np.linspace(0, 1, 5000, dtype=np.float32)
            answers = dict(rounding=x * np.float32(1 + new * 1e-6), wrong=x[::-1] if new else x, random=rand(9))
            return (lambda: answers[how]), ()
        build.params = {{"how": ["rounding", "wrong", "random"]}}
        """,
    )
    before, after = (launch_once("app.py:build", jax=release) for release in (OLD, NEW))
    changed = [
        bool(difference(old.answer.outputs, new.answer.outputs, 1)) for old, new in zip(before, after, strict=True)
    ]
    assert changed == [False, True, True]
    result = jaxscale.run("app.py:build", jax=[OLD, NEW])
    assert [finding.params for finding in result.findings if finding.kind == "changed-answer"] == [{"how": "wrong"}]
    assert {case.outcome for case in result.cases} == {"ok"}


def test_a_program_runs_as_under_python():
    write("a folder é/helper.py", "def double(x):\n return 2 * x")
    program = Path("a folder é/app.py")
    code = """
import json, multiprocessing, os, subprocess, sys
import helper
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        doubled = pool.map(helper.double, [21])
    subprocess.run(["true"], check=True)
    sys.stdout.write("x" * 200_000_000)
    seen = [sys.argv[1:], os.getcwd(), doubled, os.environ.get("XLA_FLAGS"), "jax" in sys.modules]
    json.dump(seen, open("seen", "w"))
    sys.exit(0)
"""
    program.write_bytes(b"\xef\xbb\xbf" + code.replace("\n", "\r\n").encode())
    assert launch_once(program, args=("--json", "a b; $x"), devices=(2,)).outcome == "ok"
    assert json.loads(Path("seen").read_text()) == [["--json", "a b; $x"], os.getcwd(), [42], None, False]


@pytest.mark.parametrize("release", [OLD, NEW])
def test_import_compile_and_run_are_apart(release):
    write("slow_sibling.py", "import time\ntime.sleep(0.5)")
    write("app.py", "import time, jax, slow_sibling\njax.jit(lambda x: (time.sleep(2), x + 1)[1])(1.0)")
    launch = launch_once("app.py", jax=release)
    assert launch.compile_s >= 2 > launch.run_s >= 0.5
    assert launch.import_s > 0
    assert launch.context.packages["jax"] == release


def test_overriding_the_device_count_is_said():
    write(
        "app.py",
        "import os\nos.environ['XLA_FLAGS'] = '--xla_force_host_platform_device_count=8'\nimport jax\njax.devices()",
    )
    assert "ran with 8 devices, not the 2" in command(f"jaxscale run app.py --devices 2 --jax {NEW}").stderr


def test_a_run_far_past_its_fair_time_is_cut_short(monkeypatch):
    monkeypatch.setattr("jaxscale.judge.thresholds.NEVER_CUT_BEFORE_S", 1.0)
    monkeypatch.setattr("jaxscale.judge.thresholds.EXPENSIVE_PAIR_S", 1.0)
    write("app.py", "import time\nfrom mpi4py import MPI\ntime.sleep(0.2 if MPI.COMM_WORLD.size == 1 else 600)")
    result = jaxscale.run("app.py", ranks=[1, 2], jax=NEW)
    assert [(one.kind, one.metric, one.at_least) for one in result.problems] == [("blowup", "run", True)]
    assert (result.cases[1].launches, result.cases[1].failures) == (2, 0)


def test_the_users_environment_is_used_and_not_modified(new):
    folder = new.python.parents[1]

    def state():
        return {path: path.lstat().st_mtime_ns for path in (folder / "lib").rglob("*")}

    write("app.py", "import sys, jax.scipy.signal\nopen('prefix', 'w').write(sys.prefix)")
    before, writing = state(), {"PYTHONDONTWRITEBYTECODE": ""}
    assert measured(f"jaxscale run app.py --python '{folder}'", env=writing)["cases"][0]["jax"] == NEW
    assert state() == before
    assert Path("prefix").read_text() == str(folder)


def test_the_active_environment_is_the_default(old):
    write("app.py", "")
    assert measured("jaxscale run app.py", env={"VIRTUAL_ENV": str(old.python.parents[1])})["cases"][0]["jax"] == OLD


def test_with_adds_a_package_of_the_releases_day_and_a_local_project():
    write_project("mine", "mine", "ANSWER = 42")
    write("app.py", "import mine, toolz\nassert (mine.ANSWER, toolz.__version__) == (42, '0.12.0')")
    assert launch_once("app.py", jax=OLD, extras=("toolz", "mine")).outcome == "ok"


def test_an_upgrade_that_removes_an_api_does_not_pass():
    write("app.py", "import jax\njax.tree_map")
    result = measured(f"jaxscale run app.py --jax {OLD},{NEW}", 2)
    assert [case["outcome"] for case in result["cases"]] == ["ok", "unsupported"]
