"""What the benchmarks of the instrument share: a scratch folder of kernels, and commands that are timed."""

import contextlib
import functools
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxscale.common.cache import cache_folder
from jaxscale.environments.machine import hardware
from jaxscale.environments.uv import run_uv

ROOT = Path(__file__).parents[1]
CURRENT = Path(sys.executable).parent
RELEASED_COMMIT = "c475427"
KERNELS = ["elementwise", "matmul", "sort", "cumsum", "softmax", "fft", "stencil", "gather", "solve", "scatter"]
# A release and its patch, on which the kernels take the same time.
TWINS = ("0.12.0", "0.12.0.1")
_WORKLOAD = """import jax
import kernels

def build(kernel, seed, work=1):
    return kernels.build(kernel, seed, work * ({later_work} if jax.__version__ == "{later}" else 1))

build.params = {{"kernel": {kernels}, "seed": {seeds}}}
"""


@functools.cache
def released() -> Path:
    """The bin folder of an installation of the released commit."""
    folder = cache_folder() / f"released-{RELEASED_COMMIT}"
    if not (folder / "bin/jaxscale").exists():
        commit = subprocess.check_output(["git", "rev-parse", RELEASED_COMMIT], cwd=ROOT, text=True).strip()
        run_uv("venv", "--clear", "--python", sys.executable, folder)
        run_uv(
            "pip", "install", "--compile-bytecode", "--python", folder / "bin/python", f"git+{ROOT.as_uri()}@{commit}"
        )
    return folder / "bin"


@contextlib.contextmanager
def kernel_folder(kernels: Sequence[str] = KERNELS, seeds: int = 1, later_work: float = 1) -> Iterator[Path]:
    """A folder whose `work.py:build` has a case for each kernel and seed, with more work on the later twin."""
    with tempfile.TemporaryDirectory() as name:
        shutil.copy(ROOT / "tools/kernels.py", name)
        values = {"kernels": list(kernels), "seeds": list(range(seeds)), "later": TWINS[1], "later_work": later_work}
        Path(name, "work.py").write_text(_WORKLOAD.format(**values))
        yield Path(name)


def timed(line: str, folder: Path, bin: Path = CURRENT) -> tuple[float, str]:
    """A command's wall time and output."""
    program, *args = shlex.split(line)
    began = time.monotonic()
    done = subprocess.run([bin / program, *args], cwd=folder, capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(f"{line}: {done.stderr}")
    return time.monotonic() - began, done.stdout


def timed_json(line: str, folder: Path, bin: Path = CURRENT) -> tuple[float, Any]:
    seconds, output = timed(f"{line} --json", folder, bin)
    return seconds, json.loads(output)


def run_parts(parts: Mapping[str, Callable[[], None]]) -> None:
    """Those named on the command line, or all."""
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"no part named {min(unknown)}; choose from {', '.join(parts)}")
    print(hardware().name, flush=True)
    for name in sys.argv[1:] or parts:
        parts[name]()
        sys.stdout.flush()
