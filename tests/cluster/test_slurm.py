"""A real two-node Slurm on loopback."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from jaxscale.environments.machine import hardware

from support import BIN, EXAMPLES, NEW, ROOT, command, launch_once, measured, require, wait_until, write

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def cluster():
    require(shutil.which("slurmd", path=f"{os.environ['PATH']}:/usr/sbin"), "Slurm")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        subprocess.run([ROOT / "tools/slurm.sh", "start", folder], check=True)
        try:
            yield os.environ | {"SLURM_CONF": f"{folder}/slurm.conf"}
        finally:
            subprocess.run([ROOT / "tools/slurm.sh", "stop", folder], check=True)


@pytest.fixture
def allocation(cluster, monkeypatch, new):
    granted = subprocess.run(
        ["salloc", "--no-shell", "--exclusive", "-N2"], env=cluster, capture_output=True, text=True, check=True
    )
    job = re.search(r"allocation (\d+)", granted.stderr).group(1)
    for name, value in {"SLURM_CONF": cluster["SLURM_CONF"], "SLURM_JOB_ID": job, "SLURM_JOB_NUM_NODES": "2"}.items():
        monkeypatch.setenv(name, value)
    try:
        yield
        wait_until(lambda: not subprocess.check_output(["squeue", "--steps", "--noheader"], env=cluster).strip(), 20)
    finally:
        subprocess.run(["scancel", job], env=cluster, check=True)


@pytest.mark.parametrize("target", ["multihost.psum", "diffrax.stiff_bound"])
def test_families_run_across_both_nodes(allocation, target):
    launch = launch_once(target, devices=(1,), ranks=(2,), nodes=(2,))
    assert (launch.outcome, [placement.node for placement in launch.context.placements]) == ("ok", [0, 1])
    assert launch.context.host_cores == (hardware().cores,)  # the two nodes share this host's cores


def test_nodes_are_an_axis(allocation):
    write(
        "app.py",
        "import os, time\ntime.sleep(0.05)\nopen(os.path.expandvars('$SLURM_STEP_NUM_NODES-$SLURMD_NODENAME'), 'w')",
    )
    result = measured(f"jaxscale run app.py --nodes 1,2 --jax {NEW}")
    assert [(case["nodes"], case["ranks"], case["outcome"]) for case in result["cases"]] == [(1, 2, "ok"), (2, 2, "ok")]
    assert (len(list(Path().glob("1-*"))), len(list(Path().glob("2-*")))) == (1, 2)


@pytest.mark.parametrize(
    ("fault", "outcome"), [("os.abort()", "crash"), ("os._exit(0)", "silent-exit"), ("world.recv()", "hang")]
)
def test_failure_on_the_far_node(allocation, fault, outcome):
    write(
        "app.py",
        f"import os\nfrom mpi4py import MPI\nworld = MPI.COMM_WORLD\nif world.rank == 1:\n {fault}\nworld.Barrier()",
    )
    launch = launch_once("app.py", ranks=(2,), nodes=(2,))
    assert (launch.outcome, launch.context.placements[1].node) == (outcome, 1)
    assert "rank 1" in launch.failure.detail


def test_killing_the_controller_leaves_no_step(allocation):
    write("app.py", "import os, time\nopen(os.environ['SLURMD_NODENAME'], 'w')\ntime.sleep(600)")
    controller = subprocess.Popen([BIN / "jaxscale", "run", "app.py", "--nodes", "2", "--jax", NEW])
    wait_until(lambda: Path("near").exists() and Path("far").exists())
    assert subprocess.check_output(["squeue", "--steps", "--noheader"]).strip()
    controller.kill()
    controller.wait()


def test_bind_rank_shares_a_node(allocation):
    launch = launch_once(write("app.py", "import jaxscale\njaxscale.bind_rank()"), ranks=(2,))
    assert len({placement.cpus for placement in launch.context.placements}) == min(2, hardware().cores)


def test_doctor_checks_every_node(allocation):
    output = command("jaxscale doctor").stdout
    assert "srun starts 2 ranks as one job on 2 node(s)" in output
    assert "every node has the same environment" in output


def test_the_sbatch_example(cluster, new):
    write("app.py", "import time\nfrom mpi4py import MPI\ntime.sleep(0.05)")
    env = cluster | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    subprocess.run(
        ["sbatch", "--wait", "--output=log", EXAMPLES / "scaling.sbatch", "app.py", "--jax", NEW], env=env, check=True
    )
    assert len(re.findall(r"app.py .* ok ", Path("log").read_text())) == 4
