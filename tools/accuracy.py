"""Measure how often verdicts are wrong: python -m tools.accuracy [PART ...], on an otherwise idle machine."""

import contextlib
import itertools
import math
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from statistics import median
from typing import Any

from jaxscale.frontends.planning import resolve
from jaxscale.judge.rule import estimate
from jaxscale.measure.launch import job
from jaxscale.measure.launch.supervise import launch
from jaxscale.model.launches import Launch
from jaxscale.model.request import Request

from tools import rivals
from tools.workbench import KERNELS, kernel_folder, run_parts, timed, timed_json

_RUN = "jaxscale run work.py:build --jax latest"
_FINE_WORKS = (5, 5, 5.15)


@contextlib.contextmanager
def background_load() -> Iterator[None]:
    """One process that takes a core and leaves it again, at random."""
    code = "import random, time\nwhile True:\n sum(range(random.randrange(10**8))); time.sleep(random.random())"
    process = subprocess.Popen([sys.executable, "-c", code])
    try:
        yield
    finally:
        process.kill()


def describe(took: float, result: Any) -> str:
    """The verdicts on the steady time, and the findings on any metric."""
    steady = [one for one in result["verdicts"] if one["metric"] == "run"]
    states, kinds = (
        Counter(one["state"] for one in steady),
        Counter((one["kind"], one["metric"]) for one in result["findings"]),
    )
    ratio, pairs = median(one["ratio"] for one in steady), median(one["pairs"] for one in steady)
    return f"{dict(states)}, at a median of {ratio:.3f}x from {pairs:g} pairs, in {took:.0f} s; findings: {dict(kinds)}"


def controls(seeds: int) -> str:
    with kernel_folder(seeds=seeds) as folder:
        return describe(*timed_json(f"{_RUN} --vary work=1,1", folder))


def idle_controls() -> None:
    print(f"150 controls, idle: {controls(15)}")


def loaded_controls() -> None:
    with background_load():
        print(f"50 controls under load: {controls(5)}")


def fine_changes() -> None:
    """Each kernel by itself, as one would ask about one benchmark: with the same work, and with 1.03x."""
    for work, kernel in itertools.product(_FINE_WORKS[1:], KERNELS):
        with kernel_folder([kernel]) as folder:
            options = f"--vary work={_FINE_WORKS[0]},{work} --threshold 1.01 --budget 55"
            outcome = describe(*timed_json(f"{_RUN} {options}", folder))
        print(f"{kernel} at {work / _FINE_WORKS[0]:.2f}x the work: {outcome}", flush=True)


def against_others() -> None:
    """The same questions for the other tools."""
    for rival in (rivals.stock_asv, rivals.pytest_benchmark, rivals.pyperf):
        with kernel_folder() as folder:
            began = time.monotonic()
            false, found = rivals.count_marks(rival, folder, _FINE_WORKS)
        each_s = 2 * (time.monotonic() - began) / len(_FINE_WORKS) / len(KERNELS)
        print(f"{rival.__name__} marks {false} controls and {found} changes, in {each_s:.0f} s for each", flush=True)


def overhead() -> None:
    walls, steadies = [], []
    with kernel_folder(seeds=2) as folder:
        for case in resolve(Request(f"{folder}/work.py:build", jax="latest")).cases:
            launches: list[Launch] = []
            began = time.monotonic()
            launch([case], launches.extend)
            ours, run_s = time.monotonic() - began, launches[0].run_s or math.nan
            began, calls = time.monotonic(), 1 + max(int(1.1 * job.pace_of(case).alone_s / run_s), 3)
            plain_s = float(
                subprocess.check_output(rivals.plain_command(case, calls), env=job.variables(case), cwd=folder)
            )
            walls.append(ours / (time.monotonic() - began))
            steadies.append(run_s / plain_s)
        for name, ratios in (("wall time of a launch", walls), ("steady time", steadies)):
            ratio, (low, high) = estimate(ratios)
            print(f"{name}, over plain Python: {ratio:.2f}x ({low:.2f}-{high:.2f}x), {len(ratios)} pairs")
        print(f"jaxscale --help: {median(timed('jaxscale --help', folder)[0] for _ in range(20)):.2f} s")


if __name__ == "__main__":
    parts = (fine_changes, against_others, idle_controls, loaded_controls, overhead)
    run_parts({part.__name__: part for part in parts})
