"""All of a program's work counts, however it ends and wherever it is done."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from jaxscale.axes.variant import variant
from jaxscale.judge.answers import changed_answer

from support import (
    BIN,
    NEW,
    launch_once,
    measured,
    refusal,
    wait_until,
    write,
)


def launched(code, **request):
    return launch_once(write("app.py", f"import os, subprocess, sys, threading, time\n{code}"), **request)


@pytest.mark.parametrize(
    "code",
    [
        "time.sleep(0.5); os._exit(0)",
        "subprocess.Popen(['sleep', '0.6'])",
        "if not os.fork(): os.setsid(); time.sleep(0.6)",
        "time.sleep(0.25)\nif not sys.argv[1:]: os.execv(sys.executable, [sys.executable, *sys.argv, 'again'])",
    ],
    ids=["a quick exit", "a child", "a daemon", "a restart"],
)
def test_its_work_counts(code):
    launch = launched(code)
    assert (launch.outcome, launch.leaves_children) == ("ok", False)
    assert 0.45 < launch.run_s < 1.5


def test_a_result_that_it_drops_is_waited_for():
    code = """import jax
iterate = jax.jit(lambda x, steps: jax.lax.fori_loop(0, steps, lambda _, x: jax.numpy.sin(x) * 1.5 + 0.1, x))
iterate(jax.numpy.ones(100_000), 1).block_until_ready()
iterate(jax.numpy.ones(100_000), 1500)"""
    dropped, awaited = launched(code), launched(code + ".block_until_ready()")
    assert dropped.run_s > awaited.run_s / 3


def test_a_childs_memory_counts():
    assert launched("subprocess.run([sys.executable, '-c', 'b\"x\" * 300_000_000'])").memory > 250e6


def test_a_thread_that_raises_is_an_error():
    launch = launched("thread = threading.Thread(target=lambda: 1 / 0); thread.start(); thread.join()")
    assert (launch.outcome, "ZeroDivisionError" in launch.failure.detail) == ("error", True)


def test_a_printed_nan_is_a_changed_answer():
    good, bad = (launched(f"print('info: final loss', float('{loss}'))") for loss in ("0.1", "nan"))
    assert changed_answer(variant("v"), [good], [bad]) == "it prints a number that is not finite"
    assert changed_answer(variant("v"), [good], [good]) is None


def test_becoming_another_program_is_refused():
    write("app.py", "import os\nos.execvp('sleep', ['sleep', '1'])")
    assert "replaces itself with sleep" in refusal(f"jaxscale run app.py --jax {NEW}")


def test_every_launch_gets_the_piped_input():
    write("app.py", "import sys, time\nassert sys.stdin.read() == 'a\\nb\\n'\ntime.sleep(0.02)")
    (case,) = measured(f"jaxscale run app.py --jax {NEW}", input="a\nb\n")["cases"]
    assert (case["outcome"], case["launches"]) == ("ok", 3)


def test_a_cache_that_the_first_side_leaves_is_refused_again_and_again():
    code = "import os, sys, time\nif not os.path.exists('made'):\n time.sleep(float(sys.argv[1])); open('made', 'w')"
    write("app.py", code + "\ntime.sleep(0.1)")
    line = f"jaxscale run app.py --jax {NEW} --vary s=0.01,0.5 OPTIONS -- {{s}}"
    for _ in range(2):
        assert "relies on made" in refusal(line.replace("OPTIONS", ""))
    assert measured(line.replace("OPTIONS", "--prepare 'rm -f made'"), 1)["findings"][0]["kind"] == "regression"


def test_only_typed_sizes_reach_the_users_files():
    write("model.txt", "precious")
    code = "import sys, time\ntime.sleep(int(sys.argv[1]) / 4000)\nopen('model.txt', 'w')\n"
    write("app.py", code + "print(sys.argv[1], file=open('table.csv', 'a'))")
    result = measured(f"jaxscale run app.py --jax {NEW} --size n=100,2e2,400 -- {{n}}", None)
    assert set(Path("table.csv").read_text().split()) == {"100", "200", "400"}
    assert [one for one in result["warnings"] if "written over model.txt," in one]


def test_being_stopped_is_no_timeout():
    write("app.py", "import time\nopen('began', 'w')\ntime.sleep(5.5 if __import__('os').path.exists('slow') else 0)")
    write("slow", "")
    run = subprocess.Popen([BIN / "jaxscale", "run", "app.py", "--jax", NEW, "--timeout", "4"], stdout=subprocess.PIPE)
    wait_until(Path("began").exists)
    run.send_signal(signal.SIGSTOP)
    time.sleep(4.5)
    os.unlink("slow")
    run.send_signal(signal.SIGCONT)
    assert b"timeout" not in run.communicate()[0]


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


@pytest.mark.parametrize("set_by", ["the shell", "the program"])
def test_a_file_of_xla_flags_is_kept(set_by, monkeypatch):
    flags = Path(write("flags.txt", "--xla_dump_hlo_as_text\n--xla_dump_to=dumped\n")).absolute()
    own = f"os.environ['XLA_FLAGS'] = '{flags}'\n" if set_by == "the program" else ""
    write("app.py", f"import os\n{own}import jax\njax.jit(lambda x: x + 1)(1.0)")
    if not own:
        monkeypatch.setenv("XLA_FLAGS", str(flags))
    assert launch_once("app.py", devices=(2,)).context.devices_seen == 2
    assert list(Path("dumped").glob("*.txt"))


def test_a_missing_file_of_xla_flags_is_named():
    write("app.py", "import jax\njax.devices()")
    assert "missing.txt" in refusal(f"jaxscale run app.py --jax {NEW} --env XLA_FLAGS=missing.txt")
