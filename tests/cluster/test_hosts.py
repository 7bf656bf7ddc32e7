"""Separate hosts, each in namespaces of its own, under a real Slurm and under Open MPI over ssh."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest
from jaxscale.common.cache import own_folder
from jaxscale.store.runs import read_runs

from support import BIN, NEW, RESULTS, ROOT, command, measured, refusal, require, wait_until, write

pytestmark = pytest.mark.long
EXCHANGES = """
    import os, time
    from pathlib import Path
    from mpi4py import MPI
    world = MPI.COMM_WORLD
    if world.bcast(Path("launched").exists()):  # the second launch goes on for ever
        Path(f"under-way-{os.uname().nodename}").touch()
        while True:
            world.allreduce(1)
            time.sleep(0.01)
    Path("launched").touch()
"""


class Hosts:
    def __init__(self, folder):
        self.folder = folder

    def do(self, verb, *args):
        return subprocess.check_output([ROOT / "tools/hosts.sh", verb, self.folder, *map(str, args)], text=True)

    @property
    def login(self):
        return [ROOT / "tools/hosts.sh", "on", self.folder, "login"]

    def slurm(self, *options, nodes=2):
        """Options for `command`, and jaxscale's own, that spread the ranks over the hosts."""
        salloc = ["salloc", "--quiet", "--exclusive", "--no-kill", f"--nodes={nodes}", *options]
        return {"prefix": [*self.login, *salloc]}, f"--nodes {nodes}"

    def ssh(self):
        """A default host file, of which jaxscale is told nothing."""
        hostfile = write(self.folder / "hostfile", "h1 slots=1\nh2 slots=1")
        env = {"OMPI_MCA_plm_rsh_agent": f"ssh -F {self.folder}/ssh_config", "OMPI_MCA_orte_default_hostfile": hostfile}
        return {"prefix": self.login, "env": env | {"OMPI_MCA_rmaps_base_mapping_policy": "node"}}, "--mpi openmpi"

    def ranks_left(self):
        commands = (" ".join(one.info["cmdline"] or ()) for one in psutil.process_iter(["cmdline"]))
        return [text for text in commands if "worker/start.py" in text and "/jobs/" in text]


@contextlib.contextmanager
def started(count):
    found = all(shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") for name in ("slurmd", "sshd", "wirefilter"))
    require(found, "Slurm, sshd or vde")
    if os.geteuid() != 0:
        pytest.skip("only root can make network namespaces")
    with tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as folder:
        hosts = Hosts(Path(folder))
        hosts.do("start", count)
        try:
            with contextlib.chdir(folder):  # each host has its own /tmp
                yield hosts
        finally:
            hosts.do("stop")


@pytest.fixture
def hosts(new):
    with started(2) as two:
        yield two


@pytest.fixture(params=["slurm", "ssh"])
def spread(request, hosts):
    return getattr(hosts, request.param)()


def test_settings_cures_and_the_platform_reach_the_far_ranks(spread):
    how, options = spread
    write(
        "app.py",
        """
        import os, sys
        from mpi4py import MPI
        assert MPI.COMM_WORLD.allgather(os.uname().nodename) == ["h1", "h2"]
        seen = [os.environ[name] for name in ("MINE", "JAX_PLATFORMS", "OMP_NUM_THREADS")]
        assert (seen, sys.flags.optimize, sys.flags.hash_randomization) == (["a b$c", "cpu", "1"], 0, 0)
        assert MPI.COMM_WORLD.rank == 0 or os.environ["FIX"]
        """,
    )
    how["env"] = how.get("env", {}) | {"OMP_NUM_THREADS": "1"}
    line = f"app.py --ranks 2 {options} --jax {NEW} --env 'MINE=a b$c' --env PYTHONHASHSEED=0 --cure FIX=1"
    (finding,) = measured(f"jaxscale explain {line}", 1, **how)["findings"]
    assert ("rank 1" in finding["detail"], "KeyError: 'FIX'" in finding["detail"]) == (True, True)
    assert [cure["setting"] for cure in finding["cures"]] == ["FIX=1"]


def test_a_rank_that_misses_a_setting_voids_the_launch(spread):
    how, options = spread
    write("app.py", "from mpi4py import MPI")
    write("site/sitecustomize.py", "import os\nif os.uname().nodename == 'h2':\n os.environ['MINE'] = 'other'")
    line = f"app.py --ranks 2 {options} --jax {NEW} --env MINE=1 --env PYTHONPATH={Path('site').absolute()}"
    assert "rank 1 on host h2 did not get MINE" in refusal(f"jaxscale run {line} --results results", **how)
    assert not read_runs(RESULTS)
    write("site/sitecustomize.py", "import os\nif os.uname().nodename == 'h2':\n os.environ['OMP_NUM_THREADS'] = '1'")
    assert "some ranks got OMP_NUM_THREADS=1" in command(f"jaxscale run {line}", **how).stderr


def launch_on(spread, target, **request):
    """One launch of each case, from the login host."""
    how, options = spread
    request |= {"nodes": (2,)} if "nodes" in options else {"mpi": "openmpi"}
    code = f"import msgspec, support\nprint(msgspec.json.encode(support.launch_once({target!r}, **{request})).decode())"
    how["env"] = how.get("env", {}) | {"PYTHONPATH": str(ROOT / "tests")}
    return json.loads(command(f"python {write('launch.py', code)}", **how).stdout)


@pytest.mark.parametrize("target", ["multihost.psum", "diffrax.robertson"])
def test_families_run_across_the_link(spread, target):
    launch = launch_on(spread, target, devices=(1,), ranks=(2,))
    assert ("failure" in launch, [one.get("node", 0) for one in launch["context"]["placements"]]) == (False, [0, 1])


def test_delay_on_the_link_shows_in_the_latency_of_collectives(hosts):
    def latencies():
        target = "collectives.[ab][cy]*_[pm]*(kind=all_gather,size=1024)"
        return [one["run_s"] for one in launch_on(hosts.slurm(), target)]

    before = latencies()
    hosts.do("delay", "h2", 40)
    after = latencies()
    assert len(after) == 2
    assert all(old < 0.03 < new for old, new in zip(before, after, strict=True))


def hide_the_jobs(hosts):
    hosts.do("on", "h2", "mount", "-t", "tmpfs", "none", own_folder("jobs"))


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (lambda hosts: hosts.do("kill", "h2"), "lost host h2 with rank 1"),
        (lambda hosts: hosts.do("cut", "h2"), "gets no answer from host h[12]"),
        (hide_the_jobs, "host h2 cannot see"),
    ],
    ids=["dies", "cut", "folder"],
)
def test_a_fault_in_mid_launch_is_named_with_its_host_and_loses_nothing(hosts, spread, fault, said):
    how, options = spread
    write("app.py", EXCHANGES)
    line = [*how["prefix"], BIN / "jaxscale", *f"run app.py --ranks 2 {options} --jax {NEW} --results results".split()]
    controller = subprocess.Popen(line, env=os.environ | how.get("env", {}), stderr=subprocess.PIPE, text=True)
    wait_until(lambda: len(list(Path().glob("under-way-*"))) == 2)
    fault(hosts)
    output = controller.communicate(timeout=120)[1]
    assert (controller.returncode, bool(re.search(f"jaxscale: .*{said}", output))) == (2, True), output
    assert [launch.outcome for launch in read_runs(RESULTS)[0].launches] == ["ok"]
    wait_until(lambda: not hosts.ranks_left(), 20)


def test_a_folder_that_one_host_never_sees(hosts, spread):
    how, options = spread
    write("own/app.py", "from mpi4py import MPI")
    line = f"jaxscale run own/app.py --ranks 2 {options} --jax {NEW}"
    hosts.do("on", "h2", "mount", "-t", "tmpfs", "none", Path("own").absolute())
    assert re.search("host h2 cannot see .*app.py", refusal(line, **how))
    hide_the_jobs(hosts)
    assert re.search("host h2 cannot see .*jobs", refusal(line, **how))


@pytest.mark.parametrize("asked", ["--gpus=4", "--gpus-per-task=1"])
def test_each_rank_of_a_smaller_step_gets_a_gpu_of_its_own(hosts, asked, new):
    """Slurm deals out GPUs that do not exist, so the program says which it would have used, and is then refused."""
    write(
        "app.py",
        """
        import os, jax
        from mpi4py import MPI
        seen = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
        open(f"gpu-{seen[int(jax.config.values['jax_cuda_visible_devices'])]}-of-{len(seen)}", "w")
        MPI.COMM_WORLD.Barrier()
        """,
    )
    how, _ = hosts.slurm(asked, "--ntasks=4", "--ntasks-per-node=2")
    said = refusal(f"jaxscale run app.py --ranks 2 --nodes 1 --platform gpu --python {new.python}", **how)
    assert "--platform gpu" in said
    visible = 1 if "per-task" in asked else 2
    assert sorted(path.name for path in Path().glob("gpu-*")) == [f"gpu-{n}-of-{visible}" for n in (0, 1)]


def test_a_hang_of_64_ranks_on_8_hosts_prints_each_stack_once(new):
    with started(8) as hosts:
        write(
            "app.py",
            """
            from mpi4py import MPI
            if MPI.COMM_WORLD.rank == 9:
                MPI.COMM_WORLD.recv()
            MPI.COMM_WORLD.Barrier()
            """,
        )
        how, options = hosts.slurm(nodes=8)
        output = command(f"jaxscale run app.py --ranks 64 {options} --jax {NEW} --timeout 200", 1, **how).stdout
        assert "hang in 2 of 2 launches: ranks 0-63 are stuck inside MPI" in output
        assert re.findall(r"stack  (rank.*)", output) == ["ranks 0-8,10-63", "rank 9"]
        wait_until(lambda: not hosts.ranks_left(), 20)
