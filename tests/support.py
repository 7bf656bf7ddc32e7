"""Shared by the tests: real commands, single real launches, and made-up records for the pure layers."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import psutil
import pytest
from jaxscale.frontends.planning import resolve
from jaxscale.judge.findings import finding_of, findings_for
from jaxscale.judge.summary import by_case
from jaxscale.judge.verdicts import verdicts_for
from jaxscale.measure.grouping import groups_of
from jaxscale.measure.launch.supervise import Orders, launch
from jaxscale.model.cases import CaseId
from jaxscale.model.environments import Addition, Recipe
from jaxscale.model.launches import Context, Failure, Hardware, Launch, Placement
from jaxscale.model.request import Request
from jaxscale.publish.page.data import page_data
from jaxscale.publish.page.page import write_page
from jaxscale.store.runs import Recorder, Run, read_runs
from jaxscale.study.explain.evidence import Evidence, Side

OLD, NEW = "0.4.13", "0.12.1"
ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
BIN = Path(sys.executable).parent
NOISE = list(json.loads((ROOT / "tests/data/launch-noise.json").read_text()).values())
RESULTS = Path("results")
HARDWARE = Hardware("Test CPU", "x86_64", 2.0, 16)


def require(available, what):
    if not available and os.environ.get("JAXSCALE_TEST_EVERYTHING"):
        pytest.fail(f"{what} is missing")
    if not available:
        pytest.skip(f"{what} is not installed; .ci/run installs it")


def write(name, code):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(textwrap.dedent(code))
    return name


def write_project(folder, name, code):
    build = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"'
    write(f"{folder}/pyproject.toml", f'[project]\nname = "{name}"\nversion = "1"\n{build}')
    write(f"{folder}/{name}.py", code)


def git(*args):
    identity = ("-c", "user.name=a", "-c", "user.email=a@example.org")
    return subprocess.check_output(["git", *identity, *args], text=True, stderr=subprocess.DEVNULL).strip()


def commit(subject, **files):
    if not Path(".git").exists():
        git("init", "-b", "main")
    for name, text in files.items():
        write(f"{name}.py", text)
    git("add", ".")
    git("commit", "--allow-empty", "-m", subject)
    return git("rev-parse", "HEAD")


def command(line, status=0, bin=BIN, env=None, prefix=(), **options):
    program, *args = shlex.split(line)
    variables = os.environ | (env or {})
    done = subprocess.run(
        [*prefix, bin / program, *args], capture_output=True, text=True, env=variables, **{"input": ""} | options
    )
    assert status is None or done.returncode == status, done.stdout + done.stderr
    return done


def measured(line, status=0, **options):
    program, verb, rest = line.split(" ", 2)
    return json.loads(command(f"{program} {verb} --json {rest}", status, **options).stdout)


def refusal(line, **options):
    """The one line that a command ends with on bad input."""
    done = command(line, 2, **options)
    assert "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith("jaxscale: ")
    return done.stderr.splitlines()[-1]


def launch_once(target, jax=NEW, timeout_s=60, loop_calls=0, **request):
    cases, launches = resolve(Request(target=target and str(target), jax=jax, timeout_s=timeout_s, **request)).cases, []
    for group in groups_of(cases, by_case([]), 0):
        launch(group, launches.extend, Orders(loop_calls={case.id: loop_calls for case in group}))
    launches.sort(key=lambda one: [case.id for case in cases].index(one.case))
    return launches[0] if len(cases) == 1 else launches


def evidence_for(target, metric="run", jax=NEW, **request):
    """From one real launch of each case, as if a judge had found the last slower than the first."""
    plan, scratch, sides = resolve(Request(target=str(target), jax=jax, **request)), Path(tempfile.mkdtemp(dir=".")), []
    for case in plan.cases:
        launches = []
        launch([case], launches.extend)
        assert launches[0].outcome == "ok", launches[0].failure
        sides.append(Side(case, launches, scratch.absolute()))
    if len(sides) == 1:
        return Evidence(sides[0])
    comparison = plan.comparisons[-1]
    return Evidence(sides[-1], sides[0], comparison, finding_of("regression", comparison, metric=metric))


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def case_id(environment="0.5.0", workload="app.py:build", **fields):
    release, *added = environment.split(" +")
    recipe = Recipe(release, tuple(map(Addition, added))) if release[0].isdigit() else None
    return CaseId(workload, "v1", environment, recipe=recipe, **fields)


def record(case, round=0, run_s=None, outcome="ok", hardware=HARDWARE, started=0, ambient=None, **fields):
    placements = tuple(Placement("0-1", node=rank % case.nodes) for rank in range(case.ranks))
    jax = case.recipe.jax if case.recipe else case.environment
    packages = {"jax": jax, "python": "3.12.1", **dict(case.pins)}
    context = Context(
        started,
        round,
        hardware,
        jax,
        "f",
        "2025-01-01",
        packages,
        ambient or {},
        placements,
        (hardware.cores,),
        devices_seen=case.devices,
        uses_project=bool(case.commit),
    )
    if outcome != "ok":
        fields.setdefault("failure", Failure(f"it ended in {outcome}"))
    if run_s:
        fields.setdefault("first_call_s", run_s)
    return Launch(case, context, outcome, run_s=run_s, **fields)


def timed(case, seconds, launches=7, **fields):
    return [record(case, n, seconds * (1 + n / 100), **fields) for n in range(launches)]


def store(launches, comparisons=(), command="run"):
    """Store a finished run in results/, as if it had made these comparisons."""
    recorder = Recorder(RESULTS, Run(f"{len(read_runs(RESULTS)):015}", command), "key")
    for one in launches:
        recorder.add([one])
    grouped = by_case(launches)
    verdicts = verdicts_for(comparisons, grouped)
    recorder.finish(findings_for(list(grouped), comparisons, grouped, verdicts), verdicts)


def open_report(page, address=""):
    """Build the page of results/, and show it in the browser."""
    write_page(RESULTS, RESULTS / "report.html")
    page.goto("about:blank")
    page.goto((RESULTS / "report.html").absolute().as_uri() + address)


def longest_history():
    return page_data(read_runs(RESULTS)).machines[0]


def told_findings():
    """The page's findings, each with its story and the environment of its case."""
    machine = longest_history()
    return [(story, member, machine.cells[member.cell].on) for story in machine.stories for member in story.members]
