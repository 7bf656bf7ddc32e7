"""Choose how ranks are started, and build the command."""

import contextlib
import functools
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from jaxscale.common.cache import cache_folder
from jaxscale.common.errors import UsageError
from jaxscale.common.privacy import digest
from jaxscale.model.cases import Case, Launcher
from jaxscale.model.environments import Environment

# Every launcher is told not to bind: binding hides the failure that we look for.
_DEFAULT_ARGS = {
    "openmpi": (("--bind-to", "none"),),
    "srun": (("--cpu-bind=none",),),
}
_NO_BINDING = {"I_MPI_PIN": "off", "PALS_CPU_BIND": "none"}  # for Intel MPI and Cray PALS, unless the user has set them
_SITE_COMMANDS = {
    "mpich": ("mpiexec.mpich", "mpiexec.hydra", "mpiexec"),
    "openmpi": ("mpiexec.openmpi", "mpirun.openmpi", "mpiexec", "mpirun"),
}
_SITE_LIBRARIES = {"mpich": ("libmpi.so.12",), "openmpi": ("libmpi.so.40",)}


def in_allocation() -> bool:
    """A container inside a job inherits Slurm's variables, but has no srun, and so only its own node."""
    return "SLURM_JOB_ID" in os.environ and bool(shutil.which("srun"))


def command_for(case: Case, program: list[str]) -> list[str]:
    launcher, ranks, nodes = case.launcher, str(case.ranks), str(case.nodes)
    words = [word.replace("{ranks}", ranks).replace("{nodes}", nodes) for word in launcher.command]
    given = {word.partition("=")[0] for word in case.setting.launcher_args}
    defaults = [
        word for args in _DEFAULT_ARGS.get(launcher.kind, ()) if args[0].partition("=")[0] not in given for word in args
    ]
    return [*words, *defaults, *case.setting.launcher_args, *program]


def stays_on_this_host(case: Case) -> bool:
    """An mpiexec spreads ranks by itself under PBS, LSF and SGE, or with a default host file, so it is asked."""
    if case.launcher.kind in ("local", "srun", "custom"):
        return case.launcher.kind == "local"
    variables = os.environ | dict(case.launcher.env) | dict(case.setting.env)
    return _hosts_of(tuple(command_for(case, ["uname", "-n"])), tuple(variables.items())) == {os.uname().nodename}


@functools.cache
def _hosts_of(command: tuple[str, ...], variables: tuple[tuple[str, str], ...]) -> set[str]:
    try:
        done = subprocess.run(
            command, env=dict(variables), capture_output=True, text=True, errors="replace", input="", timeout=30
        )
    except (OSError, subprocess.TimeoutExpired):
        return set()
    return set(done.stdout.split())


@functools.cache
def slurm_cpus(job: str) -> dict[str, int]:
    """How many CPUs Slurm counts on each node of this allocation."""
    command = ["scontrol", "--oneliner", "show", "node", *filter(None, [os.environ.get("SLURM_JOB_NODELIST")])]
    try:
        listed = subprocess.run(command, capture_output=True, text=True, input="", timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return {}
    return {name: int(count) for name, count in re.findall(r"NodeName=(\S+) .*?CPUTot=(\d+)", listed)}


def choose_launcher(environment: Environment, *, several: bool, mpi: str | None, custom: str | None) -> Launcher:
    """`several` says that some case of the workload has more than one rank; its baseline is then started alike."""
    if several and "mpi4py" not in dict(environment.packages):
        raise UsageError(f"{environment.label} has no mpi4py, which several ranks need; `pip install mpi4py mpich`")
    site = _site_mpi(mpi) if mpi else None
    if custom:
        return Launcher("custom", _template(custom), site.env if site else (), choice=custom)
    if in_allocation():
        plugin = os.environ.get("SLURM_MPI_TYPE") or ("pmix" if _has_open_mpi(environment, site) else "pmi2")
        # Steps overlap and overcommit so that each sees the whole of its nodes, and always the same nodes.
        command = ("srun", f"--mpi={plugin}", "--nodes={nodes}", "--ntasks={ranks}", "--relative=0", "--whole",
                   "--overlap", "--overcommit", "--export=ALL", "--kill-on-bad-exit=0")  # fmt: skip
        return Launcher("srun", command, site.env if site else (), site.choice if site else "")
    if not several:
        return Launcher(env=site.env if site else ())
    if site:
        return site
    found = _default_mpiexec(environment)
    if not found:
        raise UsageError(f"no mpiexec beside {environment.label} or on PATH; `pip install mpich`, or see --mpi")
    return _mpiexec(found)


def _default_mpiexec(environment: Environment) -> str | None:
    beside = environment.python.with_name("mpiexec")
    return str(beside) if beside.exists() else shutil.which("mpiexec")


def _has_open_mpi(environment: Environment, site: Launcher | None) -> bool:
    """It speaks only PMIx from its release 5 on."""
    found = _default_mpiexec(environment)
    launcher = site or (_mpiexec(found) if found and "mpi4py" in dict(environment.packages) else None)
    return bool(launcher and launcher.kind == "openmpi")


def _template(text: str) -> tuple[str, ...]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise UsageError(f"--launcher {text}: {error}") from None
    if "{ranks}" not in text:
        raise UsageError(
            f"--launcher {text}: write {{ranks}} where the number of ranks goes, as in 'mpiexec -n {{ranks}}'"
        )
    if not shutil.which(words[0]):
        raise UsageError(f"--launcher: there is no command {words[0]}")
    return tuple(words)


def _mpiexec(path: str) -> Launcher:
    try:
        done = subprocess.run([path, "--version"], capture_output=True, text=True, errors="replace", input="")
    except OSError as error:
        raise UsageError(f"cannot run {path}: {error.strerror}") from None
    if any(name in done.stdout + done.stderr for name in ("Open MPI", "OpenRTE", "open-mpi")):
        as_root = ("--allow-run-as-root",) if os.geteuid() == 0 else ()
        return Launcher("openmpi", (path, "-n", "{ranks}", "--oversubscribe", *as_root))
    unbound = tuple((name, value) for name, value in _NO_BINDING.items() if name not in os.environ)
    # Seeing Slurm's variables, MPICH would start its ranks through the srun that a container lacks.
    here = (
        (("HYDRA_RMK", "user"), ("HYDRA_LAUNCHER", "fork"))
        if "SLURM_JOB_ID" in os.environ and not in_allocation()
        else ()
    )
    return Launcher("mpich", (path, "-n", "{ranks}"), unbound + here)


def _site_mpi(choice: str) -> Launcher:
    """The site's launcher, with mpi4py pointed at the library that belongs to it."""
    paths = [found for name in _SITE_COMMANDS.get(choice, (choice,)) if (found := shutil.which(name))]
    launchers = (_mpiexec(os.path.abspath(path)) for path in paths)
    launcher = next((one for one in launchers if choice not in _SITE_COMMANDS or one.kind == choice), None)
    if launcher is None:
        raise UsageError(f"--mpi {choice}: found no such mpiexec; give mpich, openmpi or the path of one")
    prefix, names = Path(launcher.command[0]).resolve().parents[1], _SITE_LIBRARIES[launcher.kind]
    own = [path for name in names for path in sorted(prefix.glob(f"lib*/{name}"))]
    variables = dict(launcher.env)
    # Debian and Cray call MPICH's library libmpich.so.12, and mpi4py is linked to libmpi.so.12.
    renamed = [*prefix.glob("lib*/libmpich.so.12"), *prefix.glob("lib/*/libmpich.so.12")]
    if renamed and not own and launcher.kind == "mpich":
        own, folders = renamed[:1], [str(_folder_with_a_link(renamed[0])), os.environ.get("LD_LIBRARY_PATH")]
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    variables["MPI4PY_LIBMPI"] = os.environ.get("MPI4PY_LIBMPI") or os.pathsep.join([*map(str, own), *names])
    return Launcher(launcher.kind, launcher.command, tuple(variables.items()), f"--mpi {launcher.kind}")


def _folder_with_a_link(library: Path) -> Path:
    folder = cache_folder() / "mpi" / digest(str(library))
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        (folder / "libmpi.so.12").symlink_to(library)
    return folder
