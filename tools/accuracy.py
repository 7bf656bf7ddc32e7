"""Measure the instrument: python -m tools.accuracy [PART ...], on an otherwise idle machine."""

import contextlib
import math
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from jaxscale.axes import SETTING
from jaxscale.environments.build import release_environment
from jaxscale.environments.select import find
from jaxscale.frontends.planning import resolve
from jaxscale.judge.result import result_of
from jaxscale.judge.rule import estimate
from jaxscale.judge.schedule import Effort
from jaxscale.judge.thresholds import LAUNCHES_IN_A_HISTORY
from jaxscale.measure.launch import job
from jaxscale.measure.launch.supervise import launch
from jaxscale.measure.planning import plan_for
from jaxscale.measure.session import measuring
from jaxscale.model.cases import Case, Setting
from jaxscale.model.comparisons import Comparison, Plan
from jaxscale.model.launches import Launch
from jaxscale.model.request import Request
from jaxscale.model.results import Result
from jaxscale.targets.files import file_subjects
from msgspec.structs import replace

from tools import rivals

KERNELS = ["elementwise", "matmul", "sort", "cumsum", "softmax", "fft", "stencil", "gather", "solve", "scatter"]
DEVICE_WORKLOADS = ["callback.nested", "segment_sum.unsorted", "segment_sum.all_reduce", "scan.row_sums"]


def kernel_cases(seeds: int = 1) -> tuple[Case, ...]:
    params = {"kernel": KERNELS, "seed": list(range(seeds))}
    subjects = file_subjects("kernels.py:build", Path(__file__).parent, params=params)
    return plan_for(subjects, [release_environment(find("latest"))], Request()).cases


def result_at(work: float, cases: Sequence[Case]) -> Result:
    """Compare each case with itself doing `work` times as much."""
    others = [replace(case, setting=Setting(env=(("WORK", str(work)),)), is_experiment=True) for case in cases]
    pairs = (Comparison(SETTING, one.id, other.id, "1", str(work)) for one, other in zip(cases, others, strict=True))
    plan = Plan((*cases, *others), tuple(pairs))
    with measuring(None, "accuracy", plan.cases) as stages:
        return result_of(plan, stages.compare(plan))


def describe(result: Result) -> str:
    """The verdicts on the steady time, and the findings on any metric."""
    steady = [one for one in result.verdicts if one.metric == "run"]
    states, kinds = Counter(one.state for one in steady), Counter((one.kind, one.metric) for one in result.findings)
    ratio, pairs = median(one.ratio or math.nan for one in steady), median(one.pairs for one in steady)
    return f"{dict(states)}, at a median of {ratio:.2f}x from {pairs:g} pairs; findings: {dict(kinds)}"


@contextlib.contextmanager
def background_load() -> Iterator[None]:
    """One process that takes a core and leaves it again, at random."""
    code = "import random, time\nwhile True:\n sum(range(random.randrange(10**8))); time.sleep(random.random())"
    process = subprocess.Popen([sys.executable, "-c", code])
    try:
        yield
    finally:
        process.kill()


def false_findings() -> None:
    for name, surroundings, runs in (("idle", contextlib.nullcontext, 3), ("under load", background_load, 1)):
        for _ in range(runs):
            with surroundings():
                print(f"50 comparisons with itself, {name}: {describe(result_at(1, kernel_cases(5)))}", flush=True)


def power() -> None:
    for work in (2, 1.5):
        print(f"30 comparisons at {work}x the work: {describe(result_at(work, kernel_cases(3)))}", flush=True)


def others() -> None:
    works = (1, 1, 1.5, 2)
    print(f"stock asv, of 10 at {works[1:]}x the work: {rivals.stock_asv(kernel_cases(), works)[0]}")
    print(f"hyperfine, of 5 at {works[1:]}x the work: {rivals.hyperfine(kernel_cases()[::2], works)}")


def overhead() -> None:
    walls, steadies = [], []
    for case in kernel_cases(3):
        launches: list[Launch] = []
        began = time.monotonic()
        launch([case], launches.extend)
        ours, run_s = time.monotonic() - began, launches[0].run_s or math.nan
        began = time.monotonic()
        calls = 1 + max(int(1.1 * job.job_for([case]).budget_s / run_s), 3)
        plain_s = float(subprocess.check_output(rivals.plain_command(case, calls), env=job.variables(case)))
        walls.append(ours / (time.monotonic() - began))
        steadies.append(run_s / plain_s)
    for name, ratios in (("wall time of a launch", walls), ("steady time", steadies)):
        ratio, (low, high) = estimate(ratios)
        print(f"{name}, over plain Python: {ratio:.2f}x ({low:.2f}-{high:.2f}x), {len(ratios)} pairs")
    times = []
    for _ in range(20):
        began = time.monotonic()
        subprocess.run([Path(sys.executable).with_name("jaxscale"), "--help"], check=True, capture_output=True)
        times.append(time.monotonic() - began)
    print(f"jaxscale --help: {median(times):.2f} s")


def against_asv() -> None:
    cases = tuple(case for name in DEVICE_WORKLOADS for case in resolve(Request(target=name, devices=(2,))).cases)
    began = time.monotonic()
    with measuring(None, "accuracy", cases) as stages:
        stages.compare(Plan(cases, ()), Effort(least=LAUNCHES_IN_A_HISTORY))
    ours, theirs = time.monotonic() - began, rivals.stock_asv(cases, [1])[1]
    print(f"{len(cases)} cases: 7 launches take {ours:.0f} s, stock asv's 2 take {theirs:.0f} s: {ours / theirs:.2f}x")


PARTS = {part.__name__: part for part in (false_findings, power, others, overhead, against_asv)}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"no part named {min(unknown)}; choose from {', '.join(PARTS)}")
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
