"""The package as users install it, outside the checkout, and Open MPI as an unprivileged user."""

import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from jaxscale.environments.uv import run_uv

from support import NEW, ROOT, command, measured, refusal, require, write

pytestmark = pytest.mark.long

SYSTEM_PYTHON = Path("/usr/bin/python3")


@pytest.fixture(scope="module")
def public():
    """A folder that any user can read, with a git repository of the working tree in it."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        for name in ("harness", "benchmarks"):
            shutil.copytree(ROOT / name, Path(folder, "source", name))
        for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
            shutil.copy(ROOT / name, Path(folder, "source"))
        for line in ("init -q", "add .", "-c user.name=test -c user.email=test@example.org commit -qm test"):
            subprocess.run(["git", *line.split()], cwd=Path(folder, "source"), check=True)
        run_uv("build", "--python", sys.executable, "--wheel", "--out-dir", folder, Path(folder, "source"))
        yield Path(folder)


def installed(folder, python, *requirements):
    run_uv("venv", "--python", python, folder)
    run_uv("pip", "install", "--python", folder / "bin/python", *requirements)
    return folder / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_commands_work_from_an_installed_package(public, source, new):
    requirement = next(public.glob("*.whl")) if source == "wheel" else f"git+file://{public}/source"
    here = {"bin": installed(public / source, sys.executable, requirement), "env": {"PYTHONDONTWRITEBYTECODE": ""}}
    assert not [
        path for name in ("harness", "benchmarks") for path in (public / source).glob(f"lib/*/site-packages/{name}")
    ]
    assert measured(f"jaxscale run 'segment_sum.all*' --devices 2 --jax {NEW}", **here)["cases"][0]["outcome"] == "ok"
    command("jaxscale report", **here)
    assert "segment_sum.all_reduce" in Path(".jaxscale/report.html").read_text()
    command("jaxscale init", **here)
    command(f"asv run {NEW} --quick", **here)
    command("asv publish", **here)
    assert "row_norms.py:build(rows=1024)" in Path(".asv/html/report.html").read_text()


@pytest.fixture(scope="module")
def unprivileged(public):
    """jaxscale beside JAX and mpi4py, with no MPI of its own, and how to run it as someone other than root."""
    is_root = os.geteuid() == 0
    require(SYSTEM_PYTHON.exists() or not is_root, "a Python that other users can run")
    bin = installed(
        public / "site", SYSTEM_PYTHON if is_root else sys.executable, next(public.glob("*.whl")), "jax==0.7.2"
    )
    home = public / "home"
    home.mkdir()
    home.chmod(0o777)
    nobody = pwd.getpwnam("nobody")
    user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []} if is_root else {}
    env = {"HOME": str(home), "JAXSCALE_CACHE": str(home / "cache"), "PATH": "/usr/bin:/bin"}
    env |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(home / "bytecode")}
    return {"bin": bin, "cwd": home, "env": env, **user}


def test_python_same(unprivileged):
    command("jaxscale init", **unprivileged)
    command("asv run --python=same --quick -b 'track_run.*1024'", **unprivileged)
    assert '"jax":"0.7.2"' in next(unprivileged["cwd"].glob("results/launches/*/*")).read_text()


def test_open_mpi(unprivileged, public):
    require(shutil.which("mpiexec.openmpi"), "Open MPI")
    program = "import os, jaxscale\nfrom mpi4py import MPI\nassert 'Open MPI' in MPI.Get_library_version()\n"
    write(unprivileged["cwd"] / "app.py", program)
    assert "no mpi4py" in refusal("jaxscale run app.py --ranks 3", **unprivileged)
    run_uv("pip", "install", "--python", public / "site/bin/python", "mpi4py")
    (case,) = measured("jaxscale run app.py --ranks 2 --mpi openmpi", **unprivileged)["cases"]
    assert (case["outcome"], len(case["cpus"]), len(set(case["cpus"]))) == ("ok", 2, 1)  # not bound

    write(unprivileged["cwd"] / "app.py", program + "jaxscale.bind_rank()")
    (case,) = measured("jaxscale run app.py --ranks 2 --mpi openmpi", **unprivileged)["cases"]
    assert len(set(case["cpus"])) == min(2, len(os.sched_getaffinity(0)))

    write(unprivileged["cwd"] / "app.py", program + "MPI.COMM_WORLD.recv() if MPI.COMM_WORLD.rank else os.abort()")
    (case,) = measured("jaxscale run app.py --ranks 3 --mpi openmpi", 1, **unprivileged)["cases"]
    assert case["detail"] == "rank 0 was killed by SIGABRT in run"


def test_site_mpi_in_a_release_environment_and_a_mismatch(new):
    require(shutil.which("mpiexec.openmpi"), "Open MPI")
    write("app.py", "from mpi4py import MPI\nassert 'Open MPI' in MPI.Get_library_version()")
    assert measured(f"jaxscale run app.py --ranks 2 --mpi openmpi --jax {NEW}")["cases"][0]["outcome"] == "ok"
    launcher = f"--launcher '{new.python.with_name('mpiexec')} -n {{ranks}}' --mpi openmpi"
    assert "separate jobs of size 1" in refusal(f"jaxscale run app.py --ranks 2 {launcher} --jax {NEW}")


def test_two_users_and_root_take_turns(unprivileged, public):
    if os.geteuid() != 0:
        pytest.skip("only root can be two other users")
    sticky = public / "sticky"
    sticky.mkdir()
    sticky.chmod(0o1777)
    write(sticky / "app.py", "import time\ntime.sleep(0.02)")
    for user in (unprivileged["user"], 1, 0, unprivileged["user"]):
        own = {"JAXSCALE_LOCK": str(sticky / "lock"), "JAXSCALE_CACHE": str(sticky / f"cache-{user}")}
        options = unprivileged | {"user": user, "cwd": sticky, "umask": 0o077, "env": unprivileged["env"] | own}
        assert measured(f"jaxscale run app.py --results results-{user}", **options)["cases"][0]["outcome"] == "ok"
