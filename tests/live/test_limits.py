"""Cores, quotas, memory and binding."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from jaxscale.bind import local_rank_and_count, share_of
from jaxscale.frontends.doctor import compare_ranks, risky_settings
from jaxscale.judge.summary import by_case
from jaxscale.judge.warnings import warnings_for
from jaxscale.worker.accelerators import own_gpus
from jaxscale.worker.limits import cores_per_slurm_cpu, usable_cores

from support import NEW, ROOT, command, launch_once, measured, write

CPUS = sorted(os.sched_getaffinity(0))
several_cores = pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 4),
        (
            {
                "proc/self/cgroup": "0::/job/step",
                "sys/fs/cgroup/job/cpu.max": "150000 100000",
                "sys/fs/cgroup/job/step/cpu.max": "max 100000",
            },
            1.5,
        ),
        (
            {
                "proc/self/cgroup": "3:cpu,cpuacct:/hidden",
                "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "50000",
                "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000",
            },
            0.5,
        ),
        ({f"sys/devices/system/cpu/cpu{n}/topology/thread_siblings_list": f"{n % 2},{n % 2 + 2}" for n in range(4)}, 2),
    ],
)
def test_quotas_and_smt_limit_the_cores(files, cores, tmp_path):
    for name, text in files.items():
        write(name, text)
    assert usable_cores([0, 1, 2, 3], tmp_path) == cores


@several_cores
def test_a_real_quota_and_affinity_count(cgroup):
    assert "counts 1.5 cores" in command("jaxscale doctor", preexec_fn=cgroup("cpu", cfs_quota_us=150000)).stdout
    assert "counts 1 cores" in command("jaxscale doctor", preexec_fn=lambda: os.sched_setaffinity(0, CPUS[:1])).stdout


def test_a_kill_for_memory_is_named_and_the_controller_survives(cgroup, new):
    write("app.py", "kept = [b'x' * 50_000_000 for _ in range(40)]")
    result = measured(
        f"jaxscale run app.py --jax {NEW}", 1, preexec_fn=cgroup("memory", limit_in_bytes=500_000_000, swappiness=0)
    )
    assert (result["cases"][0]["outcome"], "out of memory" in result["cases"][0]["detail"]) == ("crash", True)


def test_shares_cover_the_cores_without_overlap():
    cores = [[n, n + 5] for n in range(5)]
    assert [share_of(cores, rank, 2) for rank in range(2)] == [[0, 1, 5, 6], [2, 3, 4, 7, 8, 9]]
    assert share_of(cores, 6, 7) == [1, 6]


def test_slurms_local_rank(monkeypatch):
    for name, value in {"STEP_TASKS_PER_NODE": "4(x2),3", "NODEID": "2", "LOCALID": "1"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert local_rank_and_count() == (1, 3)


def bound(environment, options, before="", after="import scipy.linalg"):
    code = f"""{before}
import jaxscale; jaxscale.bind_rank(); {after}
import json, os, threadpoolctl
threads = max(pool["num_threads"] for pool in threadpoolctl.threadpool_info())
seen = [int(os.environ["PMI_RANK"]), sorted(os.sched_getaffinity(0)), threads]
os.write(1, json.dumps(seen).encode() + b"\\n")"""
    line = [environment.python.with_name("mpiexec"), *options.split(), environment.python, "-c", code]
    env = os.environ | {"PYTHONPATH": str(ROOT / "harness")}
    output = subprocess.check_output(line, env=env, text=True, preexec_fn=lambda: os.sched_setaffinity(0, CPUS[:2]))
    return [row[1:] for row in sorted(map(json.loads, output.splitlines()))]


@several_cores
def test_bind_rank(new):
    first, second = CPUS[:2]
    assert bound(new, "-n 3") == [[[first], 1], [[second], 1], [[first], 1]]
    assert bound(new, "-n 2", before="import scipy.linalg") == [[[first], 1], [[second], 1]]
    assert bound(new, f"-n 2 -bind-to user:{second},{first}") == [[[second], 1], [[first], 1]]


@several_cores
def test_late_binding_that_cannot_limit_blas_does_not_bind(new):
    hidden = "import scipy.linalg, sys; sys.modules['threadpoolctl'] = None"
    assert [cpus for cpus, _ in bound(new, "-n 2", hidden, "del sys.modules['threadpoolctl']")] == [CPUS[:2]] * 2


def test_each_rank_gets_its_own_accelerators(monkeypatch):
    controllers = {"CUDA_VISIBLE_DEVICES": "4,5,6,7"}
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    assert [own_gpus(2, controllers, rank) for rank in (0, 1)] == [[0, 1], [2, 3]]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "6,7")  # as a site's wrapper would
    assert own_gpus(2, controllers, 1) == [0, 1]


@pytest.mark.parametrize(("counted", "cores"), [(2, 1), (4, 0.5), (None, 0.5)])
def test_slurms_cpus_are_cores_where_it_counts_no_threads(counted, cores, tmp_path):
    write("sys/devices/system/cpu/online", "0-3")
    for cpu in range(4):
        write(f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list", f"{cpu % 2},{cpu % 2 + 2}")
    assert cores_per_slurm_cpu(counted, tmp_path) == cores


@several_cores
def test_a_launcher_that_binds_is_warned_of_and_others_are_told_not_to(new):
    write("app.py", "import os\nassert (os.environ['I_MPI_PIN'], os.environ['PALS_CPU_BIND']) == ('off', 'none')")
    launch = launch_once("app.py", ranks=(2,))
    assert (launch.outcome, launch.context.was_bound) == ("ok", False)
    launcher = f"{new.python.with_name('mpiexec')} -n {{ranks}} -bind-to core"
    bound = launch_once(write("app.py", "pass"), ranks=(2,), launcher=launcher)
    assert any("the launcher bound" in warning for warning in warnings_for(by_case([bound])))


def test_a_sites_mpich_under_its_other_name_is_the_one_that_is_loaded(new):
    prefix = new.python.parents[1]
    shutil.copytree(prefix / "lib", "site/lib", ignore=shutil.ignore_patterns("python*", "libmpi.so", "libmpi_*"))
    Path("site/lib/libmpi.so.12").rename("site/lib/libmpich.so.12")
    Path("site/bin").mkdir()
    for program in (*prefix.glob("bin/mpiexec*"), *prefix.glob("bin/hydra*")):
        shutil.copy(program, "site/bin")
    write("app.py", "from mpi4py import MPI\nassert 'site/lib/libmpich.so.12' in open('/proc/self/maps').read()")
    assert launch_once("app.py", ranks=(2,), mpi="site/bin/mpiexec").outcome == "ok"


def test_doctor_warns_of_risky_settings_and_unequal_nodes():
    warnings = " ".join(check.text for check in risky_settings({"XLA_FLAGS": "intra_op_parallelism_threads=1"}, 8))
    assert "OPENBLAS_NUM_THREADS=1" in warnings
    assert "drops every flag after it" in warnings
    ranks = [
        {"node": node, "size": 1, "missing": missing, "environment": node}
        for node, missing in (("a", []), ("b", ["/x"]))
    ]
    assert [check.fine for check in compare_ranks("srun", ranks)] == [False, False, False]
