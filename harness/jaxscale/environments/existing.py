"""Describe an interpreter without changing anything in its environment."""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from jaxscale.common.cache import cache_folder, own_folder
from jaxscale.common.errors import UsageError
from jaxscale.common.privacy import digest, replaced
from jaxscale.environments.lock import keep_in_use
from jaxscale.model.environments import Environment

_FOR_AN_ACCELERATOR = re.compile(r"^(jax-(cuda|rocm)|libtpu)|^jaxlib .*\+(cuda|rocm)")
_LIST_PACKAGES = """
import json, re, sys
if sys.version_info < (3, 9):
    sys.exit("it is older than Python 3.9")
from importlib import metadata, util
packages = {"python": "%d.%d.%d" % sys.version_info[:3]}
for found in metadata.distributions():
    packages.setdefault(re.sub(r"[-_.]+", "-", found.metadata["Name"] or "").lower(), found.version)
for name in ("jax", "mpi4py"):
    if util.find_spec(name):
        packages.setdefault(name, "unknown")
print(json.dumps(packages))
"""
_LIST_UNPUBLISHED = """
from importlib import metadata
for found in metadata.distributions():
    # conda's builds also record the folder that they were built in.
    if found.read_text("direct_url.json") and (found.read_text("INSTALLER") or "").strip() != "conda":
        print(found.metadata["Name"])
"""
_LIST_FOLDERS = """
import json, sys
from importlib import metadata
from urllib.parse import unquote, urlparse
origins = (json.loads(found.read_text("direct_url.json") or "{}") for found in metadata.distributions())
installed = [unquote(urlparse(origin["url"]).path) for origin in origins if "dir_info" in origin]
own = (sys.prefix + "/lib", sys.base_prefix + "/lib")
print(json.dumps([installed, [entry for entry in sys.path if entry and not entry.startswith(own)]]))
"""
_WARM_BYTECODE = """
import importlib, sys
import jax
jax.jit(lambda x: jax.numpy.linalg.solve(x, x))(jax.numpy.eye(2)).block_until_ready()
for name in sys.argv[1:]:
    try:
        importlib.import_module(name)
    except Exception:
        pass
"""


def bytecode_variables(folder: Path) -> dict[str, str]:
    """Imports are three times slower without bytecode. It goes to our cache, never beside the user's files."""
    return {"PYTHONPYCACHEPREFIX": str(folder), "PYTHONDONTWRITEBYTECODE": ""}


def run_python(python: Path, bytecode: Path, code: str, *args: str, **env: str) -> subprocess.CompletedProcess[str]:
    variables = {**os.environ, **bytecode_variables(bytecode), "JAX_PLATFORMS": "cpu", **env}
    command = [str(python), "-c", code, *args]
    return subprocess.run(command, capture_output=True, text=True, errors="replace", env=variables, cwd="/", input="")


def last_line(done: subprocess.CompletedProcess[str]) -> str:
    return (done.stderr.strip().splitlines() or [f"it ended with status {done.returncode}"])[-1]


def installed_packages(python: Path, bytecode: Path) -> dict[str, str]:
    try:
        done = run_python(python, bytecode, _LIST_PACKAGES)
        packages: Any = json.loads(done.stdout.splitlines()[-1])
        return dict(sorted(packages.items()))
    except OSError as error:
        raise UsageError(f"cannot run {python}: {error.strerror}") from None
    except (IndexError, ValueError, AttributeError):
        raise UsageError(f"{python} is not a usable Python: {last_line(done)}") from None


def unpublished_packages(environment: Environment) -> list[str]:
    """Those installed from a folder, file or URL, and not from an index."""
    listed = run_python(environment.python, environment.bytecode, _LIST_UNPUBLISHED).stdout.split()
    return sorted(set(map(canonicalize_name, listed)) & dict(environment.packages).keys())


@functools.cache
def local_folders(environment: Environment) -> tuple[list[Path], list[Path]]:
    """The projects' folders that it was installed from, and the folders that its .pth files put on the path."""
    if environment.recipe or environment.is_the_projects:
        return list(environment.projects), []
    said = run_python(environment.python, environment.bytecode, _LIST_FOLDERS, PYTHONPATH="").stdout
    installed, on_the_path = ([Path(one).resolve() for one in each] for each in json.loads(said.splitlines()[-1]))
    return installed, on_the_path


@functools.cache
def default_platform(environment: Environment, variables: tuple[tuple[str, str], ...]) -> str:
    """Where JAX would run with these variables. One that jaxscale built has an accelerator only if asked for it."""
    if environment.recipe or not any(_FOR_AN_ACCELERATOR.search(" ".join(one)) for one in environment.packages):
        return "cpu"
    given = {"JAX_PLATFORMS": os.environ.get("JAX_PLATFORMS", ""), **dict(variables)}
    said = run_python(environment.python, environment.bytecode, "import jax; print(jax.default_backend())", **given)
    return next((word for word in said.stdout.split()[-1:] if word in ("gpu", "tpu")), "cpu")


def warm_up(python: Path, bytecode: Path, *modules: str, **env: str) -> str | None:
    """Import JAX and `modules` once, so that no launch pays for compiling them. Returns what went wrong."""
    done = run_python(python, bytecode, _WARM_BYTECODE, *modules, XLA_FLAGS="", **env)
    return last_line(done) if done.returncode else None


def user_environment(given: str) -> Environment:
    environment = describe(given, find_interpreter(given))
    if environment is None:
        raise UsageError(f"{given} has no JAX; install it there, or let --jax build a release's environment")
    return environment


def active_environment() -> Environment | None:
    """The activated environment, or else the one that jaxscale is installed in, if it has JAX."""
    folders = [os.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX")]
    pythons = [*[Path(folder, "bin/python") for folder in folders if folder][:1], Path(sys.executable)]
    described = (describe(str(python), python) for python in dict.fromkeys(pythons) if python.exists())
    return next((environment for environment in described if environment), None)


def find_interpreter(given: str) -> Path:
    # Links stay unresolved: a virtual environment's python is a link to one without its packages.
    path = Path(given).expanduser().absolute()
    for candidate in (path / "bin/python", path / "bin/python3", path / "python", path):
        if candidate.is_file():
            return candidate
    if found := shutil.which(given):
        return Path(found).absolute()
    problem = "that folder has no bin/python" if path.is_dir() else "no such interpreter or folder"
    raise UsageError(f"--python {given}: {problem}")


def describe(label: str, python: Path) -> Environment | None:
    keep_in_use(cache_folder())
    bytecode = own_folder("bytecode")
    packages = installed_packages(python, bytecode)
    if "jax" not in packages:
        return None
    fingerprint = digest(str(python), packages)
    warmed = bytecode / f"warmed-{fingerprint}"
    if not warmed.exists():
        if problem := warm_up(python, bytecode):
            raise UsageError(f"JAX does not work in {label}: {problem}")
        bytecode.mkdir(parents=True, exist_ok=True)
        warmed.touch()
    environment = Environment(label, python, packages["jax"], fingerprint, bytecode, tuple(packages.items()))
    if "/" in label:
        replaced(label, environment.public_name)
    return environment
