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

from jaxscale.axes.grid import plan_for
from jaxscale.environments.build import release_environment
from jaxscale.environments.select import find
from jaxscale.frontends.planning import resolve
from jaxscale.investigate.history.series import FULL_LAUNCHES
from jaxscale.judge.rule import estimate
from jaxscale.judge.schedule import Effort
from jaxscale.measure.launch import job
from jaxscale.measure.launch.supervise import launch
from jaxscale.measure.sweep import Stages, measuring, result_of
from jaxscale.model.cases import Case, Comparison, Plan, Setting
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Launch
from jaxscale.model.request import Request
from jaxscale.output.page.data import page_data
from jaxscale.store.runs import Run
from jaxscale.targets.subjects import file_subjects
from msgspec.structs import replace

from tools import rivals

KERNELS = ["elementwise", "matmul", "sort", "cumsum", "softmax", "fft", "stencil", "gather", "solve", "scatter"]
DEVICE_WORKLOADS = ["callback.nested", "segment_sum.unsorted", "segment_sum.all_reduce", "scan.row_sums"]


def kernel_cases(seeds: int = 1) -> tuple[Case, ...]:
    params = {"kernel": KERNELS, "seed": list(range(seeds))}
    subjects = file_subjects("kernels.py:build", Path(__file__).parent, params=params)
    return plan_for(subjects, [release_environment(find("latest"))], Request()).cases


def findings_at(work: float, cases: Sequence[Case]) -> Sequence[Finding]:
    """Compare each case with itself doing `work` times as much."""
    others = [replace(case, setting=Setting(env=(("WORK", str(work)),)), copy=1) for case in cases]
    pairs = (Comparison("jax", one.id, other.id, "1", str(work)) for one, other in zip(cases, others, strict=True))
    plan = Plan((*cases, *others), tuple(pairs))
    with measuring(None, "accuracy", plan.cases) as recorder:
        return result_of(plan, Stages(recorder).judge(plan)).findings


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
        with surroundings():
            kinds = Counter(one.kind for _ in range(runs) for one in findings_at(1, kernel_cases(5)))
        print(f"{50 * runs} comparisons with itself, {name}: {dict(kinds) or 'no findings'}")


def power() -> None:
    for work in (2, 1.5):
        cases = kernel_cases(3)
        slower = {
            one.baseline: one.ratio or 0
            for one in findings_at(work, cases)
            if (one.kind, one.metric) == ("regression", "run")
        }
        print(f"{work}x the work: reported in {len(slower)} of 30, at a median of {median(slower.values()):.2f}x")
        print(f"  missed: {[case.id.label for case in cases if case.id not in slower]}")


def one_release_as_five() -> Run:
    """The device families, launched as `asv run` launches a list of releases."""
    cases = [case for name in DEVICE_WORKLOADS for case in resolve(Request(name, jax=",".join(["latest"] * 5))).cases]
    with measuring(None, "asv", cases) as recorder:
        Stages(recorder).repeat(cases, FULL_LAUNCHES)
    launches = [
        replace(one, case=replace(one.case, environment=f"0.0.{one.case.copy}", copy=0))
        for one in recorder.run.launches
    ]
    return Run(recorder.run.id, "asv", launches)


def each_release_slower(run: Run, factor: float) -> Run:
    """The same launches and their noise, with a known step in the steady time at every release."""
    releases = sorted({one.case.environment for one in run.launches})
    launches = [
        replace(one, run_s=one.run_s and one.run_s * factor ** releases.index(one.case.environment))
        for one in run.launches
    ]
    return Run(run.id, run.command, launches)


def on_the_page() -> None:
    run = one_release_as_five()
    (machine,) = page_data([run])
    marks = Counter(one["confirmed"] for one in machine["findings"] if one["axis"] == "jax" and one["metric"])
    steps = sum(len(row["cells"]) - 1 for row in machine["rows"])
    print(f"{steps} steps from a release to itself: the page confirms {marks[True]}, and doubts {marks[False]}")
    for factor in (1.5, 2):
        (machine,) = page_data([each_release_slower(run, factor)])
        kinds = Counter((one["kind"], one["metric"]) for one in machine["findings"] if one["confirmed"])
        print(f"with each step multiplied by {factor}: it confirms {kinds['regression', 'run']}")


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
        calls = 1 + max(int(1.1 * job.job_for([case], sample=False)["budget_s"] / run_s), 3)
        plain_s = float(subprocess.check_output(rivals.plain_command(case, calls), env=job.variables(case)))
        walls.append(math.log(ours / (time.monotonic() - began)))
        steadies.append(math.log(run_s / plain_s))
    for name, logs in (("wall time of a launch", walls), ("steady time", steadies)):
        ratio, (low, high) = estimate(logs)
        print(f"{name}, over plain Python: {ratio:.2f}x ({low:.2f}-{high:.2f}x), {len(logs)} pairs")
    times = []
    for _ in range(20):
        began = time.monotonic()
        subprocess.run([Path(sys.executable).with_name("jaxscale"), "--help"], check=True, capture_output=True)
        times.append(time.monotonic() - began)
    print(f"jaxscale --help: {median(times):.2f} s")


def against_asv() -> None:
    cases = tuple(case for name in DEVICE_WORKLOADS for case in resolve(Request(target=name, devices=(2,))).cases)
    began = time.monotonic()
    with measuring(None, "accuracy", cases) as recorder:
        Stages(recorder).judge(Plan(cases, ()), Effort(least=7))
    ours, theirs = time.monotonic() - began, rivals.stock_asv(cases, [1])[1]
    print(f"{len(cases)} cases: 7 launches take {ours:.0f} s, stock asv's 2 take {theirs:.0f} s: {ours / theirs:.2f}x")


PARTS = {part.__name__: part for part in (false_findings, power, on_the_page, others, overhead, against_asv)}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"no part named {min(unknown)}; choose from {', '.join(PARTS)}")
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
