"""Ways in which an answer could be wrong, or of no use."""

import os
import subprocess
from pathlib import Path

import jaxscale
import pytest
from jaxscale.environments.extras import resolve_extras
from jaxscale.judge.answers import difference
from jaxscale.store.runs import read_runs
from jaxscale.study.explain.compiling import recompilation

from support import BIN, NEW, OLD, evidence_for, launch_once, measured, refusal, write


@pytest.mark.parametrize("release", [OLD, "0.5.3", NEW])
def test_different_functions_are_not_one_that_recompiles(release):
    evidence = {}
    for naming in ("f'step_{n}'", "'step'"):
        code = f"import jax\nfor n in range(25):\n f = lambda x: x.sort() + n\n f.__name__ = {naming}\n jax.jit(f)(x)"
        write("app.py", f"import numpy\nx = numpy.ones(3)\n{code}")
        evidence[naming] = recompilation(evidence_for("app.py", jax=release))
    assert evidence["f'step_{n}'"] is None
    assert evidence["'step'"].words.startswith("step compiles 25 times")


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


@pytest.mark.parametrize("pauses", [[5.2], [1.1, 1.1]])
def test_a_warm_up_is_never_the_steady_time(pauses):
    write(
        "app.py",
        f"import time\npauses = {pauses}\ndef build():\n return (lambda: time.sleep((pauses or [0.001]).pop())), ()",
    )
    launch = launch_once("app.py:build")
    assert launch.first_call_s >= pauses[0]
    assert launch.run_s < 0.5


def test_an_mpi_call_that_waits_for_a_file_is_no_hang():
    write(
        "app.py",
        """
        import os, subprocess
        from mpi4py import MPI
        if MPI.COMM_WORLD.rank == 0:
            os.mkfifo("slow")
            subprocess.Popen("sleep 5; echo > slow", shell=True)
            MPI.File.Open(MPI.COMM_SELF, "ufs:slow", MPI.MODE_RDONLY).Close()
        MPI.COMM_WORLD.Barrier()
        """,
    )
    assert launch_once("app.py", ranks=(2,), hang_after_s=1).outcome == "ok"


def test_hang_after_gives_a_stuck_rank_longer():
    write("app.py", "from mpi4py import MPI\nMPI.COMM_WORLD.recv()")
    assert "raise --hang-after" in launch_once("app.py", ranks=(2,), hang_after_s=1).failure.detail
    assert launch_once("app.py", ranks=(2,), hang_after_s=100, timeout_s=8).outcome == "timeout"


def test_an_environment_in_a_folder_named_mpich_does_not_look_hung(new):
    subprocess.run(["cp", "-a", new.python.parents[1], "mpich"], check=True)
    write(
        "app.py",
        """
        import numpy
        from mpi4py import MPI
        numpy.broadcast_to(numpy.float64(1), (10**7, 10**7)).sum()  # one native call that outlasts the timeout
        """,
    )
    launch = launch_once("app.py", jax=None, python=("mpich",), ranks=(2,), hang_after_s=1, timeout_s=6)
    assert launch.outcome == "timeout"


@pytest.mark.long
def test_the_printed_command_works_as_pasted(tmp_path_factory):
    program = write(
        tmp_path_factory.mktemp("else where") / "app.py",
        """
        import os, sys, jax
        assert (os.environ["BATCH"], os.environ["HF_TOKEN"], sys.argv[1]) == ("6 4", "hf_abcdef", "/data/a\\tb")
        if jax.__version__ == "0.4.26":
            os.abort()
        """,
    )
    options = "--env 'BATCH=6 4' --env HF_TOKEN=hf_abcdef --timeout 50 -- '/data/a\tb'"
    (step,) = measured(f"jaxscale bisect '{program}' --jax 0.4.25..0.4.26 {options}", 1)["findings"]
    assert "hf_abcdef" not in step["command"]
    pasted = step["command"].replace("jaxscale explain", f"{BIN}/jaxscale run")
    done = subprocess.run(
        ["bash", "-c", pasted], env=os.environ | {"HF_TOKEN": "hf_abcdef"}, capture_output=True, text=True
    )
    assert "SIGABRT in run; fine on 0.4.25" in done.stdout
    assert "--env BATCH=FILL_IN" in read_runs(Path(".jaxscale/results"))[0].findings[0].command


@pytest.mark.parametrize(
    ("module", "advice"), [("pkg_resources", "--with 'setuptools<81'"), ("utils", "--with PACKAGE")]
)
def test_a_modules_name_is_not_offered_as_a_package(module, advice):
    assert refusal(f"jaxscale run {write('app.py', f'import {module}')} --jax {NEW}").endswith(advice)


def test_with_reads_a_requirements_file(capsys):
    Path("requirements.txt").write_bytes(b"\xef\xbb\xbf# ours\r\noptax>=0.2  # why\r\n\r\njax==0.4.31\r\ntoolz\r\n")
    assert [extra.requirement for extra in resolve_extras(["requirements.txt"])] == ["optax>=0.2", "toolz"]
    assert "leaving out jax==0.4.31" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("missing.txt", "no such file"),
        ("app.py", "give its folder"),
        ("utils", "no pyproject.toml"),
        ("more.in", "includes .*other.txt"),
    ],
)
def test_with_never_asks_the_index_for_a_files_name(given, words):
    for name, text in (("app.py", ""), ("utils/a.py", ""), ("more.in", "toolz\n-r other.txt")):
        write(name, text)
    with pytest.raises(jaxscale.UsageError, match=words):
        resolve_extras([given])


def test_many_leaves_are_summarised_and_a_change_among_them_is_seen():
    write(
        "app.py",
        """
        import numpy as np
        def build(sign):
            tree = {str(n): np.full(2, float(n)) for n in range(50_000)} | {"40000": np.full(2, sign * 4e4), "steps": 3}
            return (lambda: tree), ()
        build.params = {"sign": [1, -1]}
        """,
    )
    plus, minus = (launch.answer.outputs for launch in launch_once("app.py:build", timeout_s=20))
    assert (difference(plus, plus, 1), bool(difference(plus, minus, 1))) == (None, True)


def test_a_timeout_names_a_check_only_if_there_is_one():
    code = "import time\nclass Slow:\n def __array__(self, *_, **__): time.sleep(60)\ndef build():\n return Slow, ()"
    assert launch_once(write("app.py", code) + ":build", timeout_s=5).failure.phase == "the summary of its answer"
