"""Stock asv, pytest-benchmark and pyperf, each comparing the kernels in its own way at a threshold of 1.01x.

Each gets about ten seconds for a kernel on each side, which is what jaxscale usually takes.
"""

import json
import os
import re
import shlex
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from jaxscale.environments.build import release_environment
from jaxscale.environments.existing import bytecode_variables
from jaxscale.environments.extras import resolve_extras
from jaxscale.environments.select import find
from jaxscale.model.cases import Case
from jaxscale.model.environments import Environment

from tools.workbench import KERNELS

Shell = Callable[[str, float], str]  # runs a command with some amount of work, and returns its output
Marks = list[tuple[int, int]]  # for each later amount of work: how many kernels were called slower, and how many faster

_PLAIN_LOOP = """
import json, runpy, statistics, sys, time
path, entry, params, calls = sys.argv[1:]
build = runpy.run_path(path)[entry]
import jax
fn, args = build(**json.loads(params))[:2]
times = []
for _ in range(1 + int(calls)):
    began = time.perf_counter()
    jax.block_until_ready(fn(*args))
    times.append(time.perf_counter() - began)
print(statistics.median(times[1:]))
"""
_WARM_CALL = f"""
import os
KERNELS = {KERNELS}
def warm_call(kernel):
    import jax, kernels
    fn, args = kernels.build(kernel, work=float(os.environ["WORK"]))
    jax.block_until_ready(fn(*args))
    return lambda: jax.block_until_ready(fn(*args))
"""
_FOR_ASV = """
class Suite:
    params = KERNELS
    def setup(self, kernel):
        self.call = warm_call(kernel)
    def time_call(self, kernel):
        self.call()
"""
_FOR_PYTEST = """
import pytest
@pytest.mark.parametrize("kernel", KERNELS)
def test_call(benchmark, kernel):
    benchmark(warm_call(kernel))
"""
_FOR_PYPERF = """
import functools, pyperf, time
cached_call = functools.cache(warm_call)
def time_loops(loops, kernel):
    call, began = cached_call(kernel), time.perf_counter()
    for _ in range(loops):
        call()
    return time.perf_counter() - began
runner = pyperf.Runner()
for kernel in KERNELS:
    runner.bench_time_func(kernel, time_loops, kernel)
"""


def plain_command(case: Case, calls: int) -> list[str]:
    where = (str(case.workload.path), str(case.workload.entry), json.dumps(dict(case.params)))
    return [str(case.environment.python), "-c", _PLAIN_LOOP, *where, str(calls)]


def environment() -> Environment:
    return release_environment(find("latest"), resolve_extras(["asv", "pytest-benchmark", "pyperf"]))


def shell_in(folder: Path) -> Shell:
    """Runs commands in the environment that has the other tools."""
    tools = environment()
    own = {"HOME": str(folder), "PYTHONPATH": str(folder), "ASV_PYTHONPATH": str(folder), "JAX_PLATFORMS": "cpu"}
    variables = {**os.environ, **own, **bytecode_variables(tools.bytecode)}
    variables["PATH"] = f"{tools.python.parent}:{variables['PATH']}"

    def shell(line: str, work: float) -> str:
        done = subprocess.run(
            shlex.split(line), cwd=folder, env=variables | {"WORK": str(work)}, capture_output=True, text=True
        )
        return done.stdout + done.stderr

    return shell


def count_marks(
    rival: Callable[[Shell, Path, Sequence[float]], Marks], folder: Path, works: Sequence[float]
) -> list[int]:
    """How many kernels a tool marks: either way where the work is the same, and otherwise as slower."""
    marks = rival(shell_in(folder), folder, works)
    return [slower + faster * (work == works[0]) for (slower, faster), work in zip(marks, works[1:], strict=True)]


def stock_asv(shell: Shell, folder: Path, works: Sequence[float]) -> Marks:
    """The rows that it marks. `--record-samples` allows its rank test."""
    (folder / "benchmarks").mkdir()
    (folder / "benchmarks/__init__.py").write_text(_WARM_CALL + _FOR_ASV)
    config = {"version": 1, "repo": ".", "branches": ["HEAD"], "environment_type": "existing"}
    (folder / "asv.conf.json").write_text(json.dumps(config))
    shell("git init -q -b main", 1)
    shell("asv machine --yes", 1)
    commits = []
    for work in works:
        shell("git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m work", work)
        commits.append(shell("git rev-parse HEAD", work).strip())
        shell(f"asv run --python=same --record-samples -a repeat=1,1000,4 --set-commit-hash {commits[-1]}", work)
    tables = [shell(f"asv compare --factor 1.01 {commits[0]} {commit}", 1) for commit in commits[1:]]
    assert all(table.count("time_call") == len(KERNELS) for table in tables), tables
    return [(table.count("\n| +"), table.count("\n| -")) for table in tables]


def pytest_benchmark(shell: Shell, folder: Path, works: Sequence[float]) -> Marks:
    """The kernels that fail `--benchmark-compare-fail`, which sees only losses."""
    (folder / "test_kernels.py").write_text(_WARM_CALL + _FOR_PYTEST)
    command = "pytest test_kernels.py --benchmark-max-time=10"
    first = shell(f"{command} --benchmark-autosave", works[0])
    assert f"{len(KERNELS)} passed" in first, first
    line = f"{command} --benchmark-compare --benchmark-compare-fail=median:1%"
    return [
        (len(set(re.findall(r"test_call\[(\w+)\] .*Field 'median' has failed", shell(line, work)))), 0)
        for work in works[1:]
    ]


def pyperf(shell: Shell, folder: Path, works: Sequence[float]) -> Marks:
    """What `compare_to` calls significant."""
    (folder / "perf.py").write_text(_WARM_CALL + _FOR_PYPERF)
    inherited = "WORK,PYTHONPATH,PYTHONPYCACHEPREFIX,JAX_PLATFORMS"
    for index, work in enumerate(works):
        output = shell(f"python perf.py --processes 6 --inherit-environ {inherited} -o {index}.json", work)
        assert (folder / f"{index}.json").exists(), output
    tables = [
        shell(f"python -m pyperf compare_to 0.json {index}.json --min-speed=1 --group-by-speed", 1)
        for index in range(1, len(works))
    ]
    return [(_group_size(table, "Slower"), _group_size(table, "Faster")) for table in tables]


def _group_size(table: str, title: str) -> int:
    found = re.search(rf"^{title} \((\d+)\)", table, re.MULTILINE)
    return int(found[1]) if found else 0
