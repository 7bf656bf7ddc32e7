"""Whatever ends a measurement, no process stays and no finished launch is lost."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from jaxscale.store.runs import read_runs

from support import BIN, NEW, alive, command, launch_once, measured, wait_until, write

pytestmark = pytest.mark.long

STALLS_AT_TWO_RANKS = """
    import os, subprocess, time
    from mpi4py import MPI
    if MPI.COMM_WORLD.size == 2 and not os.path.exists("go-on"):
        child = subprocess.Popen(["sleep", "600"], start_new_session=True)
        with open("pids", "a") as file:
            file.write(f"{os.getpid()} {os.getppid()} {child.pid}\\n")
        time.sleep(600)
"""


def pids():
    return [int(pid) for pid in Path("pids").read_text().split()] if Path("pids").exists() else []


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)])
@pytest.mark.parametrize("through", ["jaxscale", "asv"])
def test_signal_leaves_no_rank_and_the_run_resumes(through, ending, status, new):
    write("app.py", STALLS_AT_TWO_RANKS)
    line = f"jaxscale run app.py --ranks 1,2 --jax {NEW} --results results"
    if through == "asv":
        command("jaxscale init")
        write(
            "benchmarks/example.py",
            "from jaxscale import Cases, Family\nclass App(Family):\n cases = [Cases('../app.py', ranks=(1, 2))]",
        )
        line = f"asv run {NEW} -a repeat=3"
    program, *args = line.split()
    process = subprocess.Popen([BIN / program, *args], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until(lambda: len(pids()) == 6)
    process.send_signal(ending)
    assert process.wait() == status
    wait_until(lambda: not any(map(alive, pids())))
    (run,) = read_runs(Path("results"))
    assert [(launch.case.ranks, launch.outcome) for launch in run.launches] == [(1, "ok")]

    if ending == signal.SIGKILL:
        Path("go-on").touch()
        assert "resuming" in command(line, None).stderr
        (resumed,) = read_runs(Path("results"))
        assert resumed.finished
        assert [
            launch for launch in resumed.launches if launch.context.round == 0 and launch.case.ranks == 1
        ] == run.launches


def test_timeout_takes_every_stack_and_leaves_no_rank():
    launch = launch_once(write("app.py", STALLS_AT_TWO_RANKS), ranks=(2,), timeout_s=3)
    assert (launch.outcome, sorted(launch.failure.stacks)) == ("timeout", [0, 1])
    assert len(pids()) == 6
    assert not any(map(alive, pids()))


def test_two_measurements_wait_for_each_other(new):
    write("app.py", "import os, time\nos.mkdir('busy')\ntime.sleep(0.4)\nos.rmdir('busy')")
    other = subprocess.Popen([BIN / "jaxscale", "run", "app.py", "--jax", NEW, "--json"], stdout=subprocess.PIPE)
    mine = measured(f"jaxscale run app.py --jax {NEW}")
    assert mine["cases"][0]["outcome"] == json.loads(other.communicate()[0])["cases"][0]["outcome"] == "ok"
    assert [len(run.launches) for run in read_runs(Path(".jaxscale/results"))] == [3, 3]


def test_sigkill_leaves_no_folder(new, tmp_path_factory):
    write("app.py", "import time\nopen('started', 'w')\ntime.sleep(600)")
    temporary = tmp_path_factory.mktemp("tmp")
    process = subprocess.Popen(
        [BIN / "jaxscale", "run", "app.py", "--jax", NEW], env=os.environ | {"TMPDIR": temporary}
    )
    wait_until(Path("started").exists)
    assert list(temporary.glob("jaxscale-*"))
    process.kill()
    process.wait()
    wait_until(lambda: not list(temporary.iterdir()), 20)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    "where",
    [
        "os.register_at_fork(after_in_parent=send)",
        "sys.addaudithook(lambda event, args: event == 'import' and args[0] == 'typer' and send())",
    ],
    ids=["between launches, where Python drops exceptions", "while it imports"],
)
def test_a_signal_is_never_lost(where, ending, new):
    write("app.py", "")
    write(
        "controller.py",
        f"""
        import os, signal, sys
        signal.signal(signal.SIGINT, signal.default_int_handler)
        send = lambda: signal.raise_signal({ending:d})
        {where}
        from jaxscale.__main__ import main
        main()
        """,
    )
    assert "Traceback" not in command(f"python controller.py run app.py --jax {NEW}", 130).stderr


def interrupt_at(condition, line, signals=1):
    """Run a command that gets its signals at the first call or return for which `condition` holds."""
    write(
        "controller.py",
        f"""
        import os, signal, sys
        from jaxscale.__main__ import main
        def watch(frame, event, arg):
            if {condition}:
                sys.setprofile(None)
                for _ in range({signals}):
                    signal.raise_signal(signal.SIGTERM)
        sys.setprofile(watch)
        main()
        """,
    )
    command(f"python controller.py {line} --jax {NEW} --results results", 130, timeout=60)


@pytest.mark.parametrize("signals", [1, 2])
def test_a_signal_just_after_popen_has_taken_its_lock_ends_the_run(signals, new):
    write("app.py", "import os, time\nopen('pids', 'w').write(str(os.getpid()))\nopen('started', 'w')\ntime.sleep(600)")
    has_locked = "event == 'c_return' and arg.__name__ == 'acquire' and frame.f_code.co_name == '_internal_poll'"
    interrupt_at(f"{has_locked} and os.path.exists('started')", "run app.py", signals)
    assert not any(map(alive, pids()))


@pytest.mark.parametrize(("line", "kept"), [("run app.py:build", 1), ("run app.py:build --devices 1,2", 2)])
def test_a_signal_while_launches_are_stored_loses_none(line, kept, new):
    write("app.py", "import time\ndef build():\n    return time.sleep, (0.001,)")
    interrupt_at("event == 'call' and frame.f_code.co_name == 'launches_of'", line)
    (run,) = read_runs(Path("results"))
    assert [launch.outcome for launch in run.launches] == ["ok"] * kept


@pytest.mark.parametrize(("code", "status"), [("import time; time.sleep(0.02)", 0), ("1 / 0", 1)])
@pytest.mark.parametrize("streams", ["", "--json", "2>&1"])
def test_a_closed_pipe_changes_neither_the_status_nor_the_summary(code, status, streams, new):
    write("app.py", code)
    line = f"{BIN}/jaxscale run app.py --jax {NEW} --markdown summary.md {streams} | true; exit ${{PIPESTATUS[0]}}"
    done = subprocess.run(["bash", "-c", line], capture_output=True, text=True)
    assert (done.returncode, "Broken" in done.stderr, Path("summary.md").exists()) == (status, False, True)
