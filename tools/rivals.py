"""Stock asv with its default settings, and hyperfine, on the cases that jaxscale is measured on."""

import json
import math
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import asv_runner
from jaxscale.measure.launch import job
from jaxscale.model.cases import Case

PLAIN_LOOP = """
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
_ASV_BENCHMARK = """
import os, runpy, sys
CASES = {cases!r}
class Suite:
    params = list(range(len(CASES)))
    def setup(self, index):
        path, entry, params, devices = CASES[index]
        os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={{devices}}"
        sys.path.insert(0, os.path.dirname(path))
        self.fn, self.args = runpy.run_path(path)[entry](**params)[:2]
        self.block = sys.modules["jax"].block_until_ready
        self.block(self.fn(*self.args))
    def time_call(self, index):
        self.block(self.fn(*self.args))
"""


def plain_command(case: Case, calls: int) -> list[str]:
    where = (str(case.workload.path), str(case.workload.entry), json.dumps(dict(case.params)))
    return [str(case.environment.python), "-c", PLAIN_LOOP, *where, str(calls)]


def stock_asv(cases: Sequence[Case], works: Sequence[float]) -> tuple[list[int], float]:
    """How many cases `asv compare` marks between the first amount of work and each other, and one run's seconds."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "benchmarks").mkdir()
        rows = [(str(case.workload.path), case.workload.entry, dict(case.params), case.devices) for case in cases]
        (folder / "benchmarks/__init__.py").write_text(_ASV_BENCHMARK.format(cases=rows))
        config = {"version": 1, "repo": ".", "branches": ["HEAD"], "environment_type": "existing"}
        (folder / "asv.conf.json").write_text(json.dumps(config))
        (folder / "asv_runner").symlink_to(Path(asv_runner.__file__).parent)
        env = job.variables(cases[0]) | {"HOME": name, "PYTHONPATH": name, "ASV_PYTHONPATH": name}

        def run(line: str, **more: str) -> str:
            return subprocess.check_output(shlex.split(line), cwd=folder, env=env | more, text=True).strip()

        asv, commits, began = shlex.quote(str(Path(sys.executable).with_name("asv"))), [], 0.0
        run("git init -q -b main")
        run(f"{asv} machine --yes")
        for work in works:
            run("git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m work")
            commits.append(run("git rev-parse HEAD"))
            began = time.monotonic()
            run(f"{asv} run -E existing:{cases[0].environment.python} --set-commit-hash {commits[-1]}", WORK=str(work))
        seconds = time.monotonic() - began
        tables = [run(f"{asv} compare {commits[0]} {commit}") for commit in commits[1:]]
        return [sum(line.startswith(("| +", "| -")) for line in table.splitlines()) for table in tables], seconds


def hyperfine(cases: Sequence[Case], works: Sequence[float]) -> list[int]:
    """How many cases differ from the first amount of work by more than the ± that hyperfine prints."""
    marked = [0] * (len(works) - 1)
    for case in cases:
        commands = [shlex.join(["env", f"WORK={work}", *plain_command(case, 25)]) for work in works]
        with tempfile.NamedTemporaryFile() as export:
            options = ["--runs", "5", "--shell", "none", "--export-json", export.name]
            subprocess.run(
                ["hyperfine", *options, *commands],
                env=os.environ | job.variables(case),
                check=True,
                capture_output=True,
            )
            first, *others = json.loads(Path(export.name).read_text())["results"]
        for index, other in enumerate(others):
            ratio = other["mean"] / first["mean"]
            spread = ratio * math.hypot(other["stddev"] / other["mean"], first["stddev"] / first["mean"])
            marked[index] += abs(ratio - 1) > spread
    return marked
