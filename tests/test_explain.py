"""Each cause has a real program that shows it, and one that does not."""

import socket
import subprocess
from pathlib import Path

import pytest
from jaxscale.environments.machine import hardware
from jaxscale.frontends.planning import resolve
from jaxscale.investigate.explain.causes import SUSPECTS
from jaxscale.investigate.explain.evidence import Evidence, Side
from jaxscale.investigate.explain.remedies import parse_remedy
from jaxscale.measure.launch.supervise import launch
from jaxscale.model.cases import Setting
from jaxscale.model.request import Request

from support import EXAMPLES, NEW, measured, write

pytestmark = pytest.mark.skipif(hardware().cores < 2, reason="needs two cores")
CROWD = int(hardware().cores) + 2

SOLVES = """
    import os, numpy as np, scipy.linalg
    if {late}:
        for thread in os.listdir("/proc/self/task"):
            os.sched_setaffinity(int(thread), [min(os.sched_getaffinity(0))])
    def build():
        return scipy.linalg.lu_factor, (np.random.rand({size}, {size}),)
"""
CONFINED = """
    import os
    if {confined}:
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    def build():
        return (lambda: sum(range(10**6))), ()
"""
WAITS = """
    import time
    from mpi4py import MPI
    end = MPI.COMM_WORLD.bcast(time.time() + 3)  # equal work would end unequally on a busy machine
    while time.time() < end and (MPI.COMM_WORLD.rank == 0 or {everyone_works}):
        sum(range(10**4))
    MPI.COMM_WORLD.Barrier()
"""
JITS = """
    import jax
    def build():
        def chain(x):
            for n in range({length}):
                x = jax.lax.cond(x[0] > n, lambda v: v.sort(), lambda v: v.cumsum(), x)
            return x
        return (lambda x: jax.jit(lambda v: chain(v))(x)) if {again} else jax.jit(chain), (jax.numpy.ones(8),)
"""
SHARDED = """
    import jax, numpy as np
    from jax.sharding import Mesh, NamedSharding, PartitionSpec
    def build():
        rows = NamedSharding(Mesh(np.array(jax.devices()), ("d",)), PartitionSpec("d"))
        return jax.jit(lambda x: {body}), (jax.device_put(np.random.rand(64, 64), rows),)
"""
SMALL_SOLVES = "import numpy as np\na = np.random.rand(256, 256)\nfor _ in range(25):\n np.linalg.solve(a, a[0])"
LOOP = "jax.lax.fori_loop(0, 9, lambda _, v: v / {}, x)"


@pytest.mark.parametrize(
    ("cause", "code", "shows", "does_not", "request_"),
    [
        ("blas-spin", SOLVES, {"late": False, "size": 400}, {"late": False, "size": 32}, {"ranks": (3,)}),
        ("blas-spin", SOLVES, {"late": True, "size": 400}, {"late": False, "size": 400}, {}),
        ("ranks-on-one-core", CONFINED, {"confined": True}, {"confined": False}, {"ranks": (2,)}),
        ("mpi-spin", WAITS, {"everyone_works": False}, {"everyone_works": True}, {"ranks": (CROWD,)}),
        ("recompilation", JITS, {"length": 1, "again": True}, {"length": 1, "again": False}, {}),
        ("compilation", JITS, {"length": 150, "again": False}, {"length": 1, "again": False}, {}),
        (
            "collective-in-loop",
            SHARDED,
            {"body": LOOP.format("v.sum()")},
            {"body": LOOP.format("2") + ".sum()"},
            {"devices": (2,)},
        ),
        ("all-gather", SHARDED, {"body": "jax.numpy.linalg.inv(x)"}, {"body": "x.sort(axis=1)"}, {"devices": (2,)}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_cause_fits_only_the_program_that_shows_it(cause, code, shows, does_not, request_):
    (suspect,) = (one for one in SUSPECTS if one.name == cause)
    fits = []
    for fields in (shows, does_not):
        target = write("app.py", code.format(**fields)) + (":build" if "def build" in code else "")
        cases, launches = resolve(Request(target=target, jax=NEW, **request_)).cases, []
        launch(cases, launches.extend)
        assert launches[0].outcome == "ok", launches[0].failure
        fits.append(bool(suspect.fits(Evidence(Side(cases[0], launches)))))
    assert fits == [True, False]


@pytest.mark.long
def test_a_changed_default_is_cured_an_ignored_flag_is_not_and_the_report_stands_alone():
    cures = "--cure SOME_SECRET=hunter2 --cure=--xla_no_such_flag=1"
    line = f"jaxscale explain {EXAMPLES}/scan_small_matrix_f64.py:build --jax 0.4.31,0.4.33 {cures} --upstream out"
    finding = next(one for one in measured(line, 1, env={"MY_TOKEN": "hunter2"})["findings"] if one["metric"] == "run")
    assert (finding["cause"], finding["causes"][0]["confirmed"]) == ("changed-default", True)
    assert [cure["setting"] for cure in finding["cures"]] == ["XLA_FLAGS=--xla_cpu_use_thunk_runtime=false"]
    assert "this release does not accept it" in [cure["note"] for cure in finding["tried"]]

    everything = "".join(path.read_text() for path in Path("out").rglob("*") if path.is_file())
    assert not [
        word
        for word in ("hunter2", f"{Path.home()}/", str(EXAMPLES), f" {socket.gethostname()} ")
        if word in everything
    ]
    assert "jax==0.4.33" in Path("out/side-2/requirements.txt").read_text()
    assert all(list(Path(f"out/side-{side}/hlo").iterdir()) for side in (1, 2))
    last_command = next(
        line for line in Path("out/report.md").read_text().splitlines() if "side-2/env/bin/python" in line
    )
    Path("out/side-2/env").symlink_to(resolve(Request(jax="0.4.33")).cases[0].environment.python.parents[1])
    assert "third call" in subprocess.check_output(last_command, shell=True, cwd="out", text=True)


@pytest.mark.long
def test_blas_spin_is_named_and_cured():
    write("app.py", SMALL_SOLVES)
    (finding,) = measured(f"jaxscale explain app.py --ranks 1,{CROWD} --jax {NEW}", 1)["findings"]
    assert (finding["kind"], finding["cause"], finding["causes"][0]["confirmed"]) == ("blowup", "blas-spin", True)
    (cure,) = (cure for cure in finding["cures"] if cure["setting"] == "OPENBLAS_NUM_THREADS=1")
    assert cure["ratio"] < 1
    assert cure["baseline_interval"][0] <= cure["baseline_ratio"] <= cure["baseline_interval"][1]


@pytest.mark.long
def test_blas_spin_under_a_quota(cgroup):
    write("app.py", f"{SMALL_SOLVES}\n sum(range(10**6))")  # the idle thread spins away half of the quota
    result = measured(f"jaxscale explain app.py --jax {NEW}", preexec_fn=cgroup("cpu", cfs_quota_us=100000))
    (cause,) = result["diagnoses"][0]["causes"]
    assert (cause["name"], "CPU quota of 1 core" in cause["evidence"]) == ("blas-spin", True)


def test_nothing_fits_a_planted_failure_and_a_cure_must_pass_the_check():
    write("app.py", "import os\ndef build():\n return (lambda: int(os.environ['FIX'])), (), lambda answer: answer == 1")
    (finding,) = measured(f"jaxscale explain app.py:build --jax {NEW} --cure FIX=1 --cure FIX=2", 1)["findings"]
    assert (finding["cause"], finding["ruled_out"]) == (None, ["deadlock"])
    assert [cure["setting"] for cure in finding["cures"]] == ["FIX=1"]


def test_plain_sharing_is_said_to_be_just_that():
    write("app.py", "import numpy, scipy.linalg\nsum(range(10**7))")  # BLAS threads spin for a moment as they start
    result = measured(f"jaxscale explain app.py --ranks 1,{CROWD} --jax {NEW}")
    assert (result["findings"], [cause["name"] for cause in result["diagnoses"][0]["causes"]]) == ([], ["core-sharing"])


@pytest.mark.parametrize(
    ("typed", "setting"),
    [
        ("A=1 B='x y'", Setting(env=(("A", "1"), ("B", "x y")))),
        ("XLA_FLAGS=--xla_a=1", Setting(xla_flags=("--xla_a=1",))),
        ('jax.config.update("jax_a", False)', Setting(config=(("jax_a", False),))),
        ("jax_a=false", Setting(config=(("jax_a", False),))),
        ("mpiexec -bind-to core", Setting(launcher_args=("-bind-to", "core"))),
    ],
)
def test_own_cures(typed, setting):
    assert parse_remedy(typed).setting == setting
