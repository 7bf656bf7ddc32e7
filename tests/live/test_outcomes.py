"""Every way to fail, planted in real processes."""

import subprocess

import pytest
from jaxscale.measure.launch.transcript import Rank
from jaxscale.worker.phases import Phase
from jaxscale.worker.protocol import Problem

from support import EXAMPLES, NEW, OLD, launch_once, measured, write

ON_LAST_RANK = """
    import ctypes, os, sys, threading, time
    import numpy as np
    from mpi4py import MPI
    world = MPI.COMM_WORLD

    def build():
        def step():
            if world.rank == world.size - 1:
                {fault}
            world.Barrier()
            return np.ones(3)
        return step, (), lambda result: result.sum() == 3

    if __name__ == "__main__":
        build()[0]()
"""


def planted(fault):
    return write("app.py", ON_LAST_RANK.format(fault=fault))


@pytest.mark.parametrize(("target", "ranks", "phase"), [("app.py:build", 1, "first call"), ("app.py", 3, "run")])
@pytest.mark.parametrize(
    ("fault", "outcome", "words"),
    [
        ("ctypes.string_at(0)", "crash", "SIGSEGV"),
        ("os._exit(0)", "silent-exit", "status 0"),
        ("1 / 0", "error", "ZeroDivisionError"),
        ("sys.exit(3)", "error", "3"),
    ],
)
def test_failure_names_its_rank_and_phase(fault, outcome, words, target, ranks, phase):
    planted(fault)
    launch = launch_once(target, ranks=(ranks,))
    assert (launch.outcome, launch.failure.rank, launch.failure.phase) == (outcome, ranks - 1, phase)
    assert words in launch.failure.detail
    if outcome != "silent-exit":
        assert 'File "app.py", line 10' in launch.failure.stacks[ranks - 1]


def test_a_long_message_is_marked_as_cut_and_stays_whole_in_the_stack():
    planted("raise ValueError('word ' * 100 + 'last')")
    failure = launch_once("app.py:build").failure
    assert failure.detail.endswith("...")
    assert "word last" in failure.stacks[0]


def test_wrong_result():
    launch = launch_once(planted("return np.zeros(3)") + ":build")
    assert (launch.outcome, launch.failure.phase) == ("wrong-result", "check")


def test_abort_is_a_crash():
    launch = launch_once(planted("world.Abort(4)"), ranks=(2,))
    assert (launch.outcome, launch.failure.detail) == ("crash", "rank 1 called MPI_Abort in run")


def test_abort_just_before_the_end_is_a_crash():
    write("app.py", "from mpi4py.MPI import COMM_WORLD as world\nif world.rank:\n world.Abort(4)\nworld.Barrier()")
    assert {launch_once("app.py", ranks=(2,)).outcome for _ in range(5)} == {"crash"}


def test_ranks_that_spin_in_mpi_for_ever_are_hung():
    launch = launch_once(planted("world.recv(source=0)"), ranks=(2,))
    assert launch.outcome == "hang"
    assert launch.failure.waits_at == {0: 'File "app.py", line 11 in step', 1: 'File "app.py", line 10 in step'}


def test_real_deadlock_in_jax_is_a_hang():
    launch = launch_once(f"{EXAMPLES}/callback_calls_jax.py:build", jax="0.4.33")
    assert launch.outcome == "hang"
    assert "on_host" in launch.failure.waits_at[0]


def test_a_deadlock_is_a_hang_where_a_library_makes_stacks_executable():
    """jaxlib 0.5.1 does, so addresses of the stack look like code."""
    launch = launch_once("segment_sum.unsynchronised_psum", jax="0.5.1", timeout_s=30)
    assert launch.outcome == "hang"


def test_waiting_is_not_hanging():
    """Each rank waits in its own way, for longer than a hang takes to be called."""
    write(
        "app.py",
        """
        import threading, time
        import jax
        from mpi4py import MPI
        rank = MPI.COMM_WORLD.rank
        jax.numpy.ones(3).block_until_ready()
        MPI.COMM_WORLD.Barrier()
        def wait():
            lock = threading.Lock()
            lock.acquire()
            lock.acquire(timeout=7)
        def on_host(x):
            time.sleep(7)
            return x
        if rank == 0:
            wait()
            MPI.COMM_WORLD.Barrier()
            MPI.COMM_WORLD.Barrier()
        else:
            MPI.COMM_WORLD.Barrier()
            x = jax.numpy.ones(3)
            jax.jit(lambda x: jax.pure_callback(on_host, x, x))(x).block_until_ready()
            MPI.COMM_WORLD.Barrier()
        """,
    )
    assert launch_once("app.py", ranks=(2,)).outcome == "ok"


def test_a_long_exchange_of_messages_is_not_a_hang():
    write(
        "app.py",
        """
        import time
        import numpy as np
        from mpi4py import MPI
        data, until = np.ones(2_000_000), time.time() + 7
        while MPI.COMM_WORLD.bcast(time.time() < until):
            MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, data, op=MPI.MAX)
        """,
    )
    assert launch_once("app.py", ranks=(2,)).outcome == "ok"


def test_timeout_is_a_lower_bound_with_a_stack():
    launch = launch_once(write("app.py", "import time\ntime.sleep(600)"), timeout_s=2)
    assert (launch.outcome, launch.failed) == ("timeout", True)
    assert launch.run_s > 0.5
    assert "line 2" in launch.failure.waits_at[0]


def test_a_failure_costs_only_its_own_case():
    write(
        "app.py",
        """
        import os
        def build(way):
            return (lambda: {"fine": int, "abort": os.abort, "raise": [].pop, "also": int}[way]()), ()
        build.params = {"way": ["fine", "abort", "raise", "also"]}
        """,
    )
    result = measured(f"jaxscale run app.py:build --jax {NEW}", 1)
    seen = [(case["params"]["way"], case["outcome"], case["launches"], case["failures"]) for case in result["cases"]]
    assert seen == [("fine", "ok", 3, 0), ("abort", "crash", 2, 2), ("raise", "error", 2, 2), ("also", "ok", 3, 0)]
    assert sorted(finding["outcome"] for finding in result["findings"]) == ["crash", "error"]


def test_a_missing_api_is_unsupported():
    launch = launch_once(write("app.py", "import jax\njax.shard_map"), jax=OLD)
    assert (launch.outcome, launch.failed) == ("unsupported", False)
    assert "shard_map" in launch.failure.detail


def test_a_flag_that_the_release_rejects_is_unsupported():
    write("app.py", "import jax\njax.numpy.ones(3) + 1")
    assert launch_once("app.py", env=("XLA_FLAGS=--xla_no_such_flag=1",)).outcome == "unsupported"


def test_ranks_that_wait_for_a_thread_of_theirs_are_not_hung():
    code = """
        import threading, time
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        if world.rank == 0:
            threading.Thread(target=lambda: (time.sleep(5), world.send("data", dest=1))).start()
        else:
            world.recv(source=0)
        world.Barrier()
    """
    assert launch_once(write("app.py", code), ranks=(2,), hang_after_s=1).outcome == "ok"


@pytest.mark.long
def test_one_long_call_that_moves_data_is_no_hang():
    code = """
        import numpy
        from mpi4py import MPI
        data = numpy.ones(20_000_000)
        again_and_again = MPI.DOUBLE.Create_hvector(300, data.size, 0).Commit()
        world, message = MPI.COMM_WORLD, [data, 1, again_and_again]
        world.Recv(message, 0) if world.rank else world.Send(message, 1)
    """
    assert launch_once(write("app.py", code), ranks=(2,), hang_after_s=1, timeout_s=8).outcome in ("ok", "timeout")


def test_what_a_rank_raises_as_it_is_stopped_is_no_outcome():
    rank = Rank(0, is_being_stopped=True)
    rank.hear(Problem(0.0, 0, Phase.RUN, "error", "Connection closed by peer", "", {}))
    assert rank.problems == {}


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
