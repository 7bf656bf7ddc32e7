"""What commit 9153cc6 released keeps working: its flags, JSON and API, and the results that it stored."""

import inspect
import json
import re
import shutil

import jaxscale
import msgspec
import pytest
from jaxscale.publish.page.data import page_data
from jaxscale.store.runs import read_runs

from support import NEW, RESULTS, ROOT, command, measured, write

RELEASED = json.loads((ROOT / "tests/data/released-interface.json").read_text())
STORED = [ROOT / "results", ROOT / "tests/data/format-1", ROOT / "tests/data/format-1-investigated"]
APP = """
    import os, time, jax, numpy
    def build():
        new = jax.__version__ == "0.4.26"
        pause = 0.03 if new and not os.environ.get("FIX") else 0.002
        return (lambda: (time.sleep(pause), numpy.full(3, 1.0 + new))[1]), ()
"""


@pytest.mark.parametrize("verb", RELEASED["options"])
def test_every_option_is_still_there(verb):
    assert set(RELEASED["options"][verb]) <= set(re.findall(r"--[\w-]+", command(f"jaxscale {verb} --help").stdout))


@pytest.mark.parametrize("name", RELEASED["parameters"])
def test_new_parameters_come_last_and_have_defaults(name):
    now, then = list(inspect.signature(getattr(jaxscale, name)).parameters.values()), RELEASED["parameters"][name]
    assert [one.name for one in now[: len(then)]] == then
    assert all(one.default is not one.empty for one in now[len(then) :])


def test_the_api_returns_what_it_did():
    result = jaxscale.run(write("app.py", "1 / 0"), jax=[NEW], devices=[1], with_=(), env={"A": "1"}, timeout=60)
    (finding,), (case,) = result.problems, result.cases
    assert (type(result), type(finding), type(case)) == (jaxscale.Result, jaxscale.Finding, jaxscale.CaseSummary)
    assert (finding.kind, finding.axis, finding.from_, finding.to, finding.is_problem) == (
        "failure",
        "jax",
        NEW,
        NEW,
        True,
    )
    assert (finding.case.environment, case.outcome, result.schema) == (NEW, "error", 1)
    with pytest.raises(jaxscale.UsageError):
        jaxscale.run("missing.py")


def typed_paths(value, path=""):
    """Every place in a JSON value, with the type that it holds."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from typed_paths(inner, f"{path}.{key}".lstrip("."))
    elif isinstance(value, list):
        for inner in value:
            yield from typed_paths(inner, path)
    yield f"{path} {'number' if type(value) in (int, float) else type(value).__name__}"


@pytest.mark.parametrize(
    ("verb", "options"),
    [("bisect", "--jax 0.4.25..0.4.26 --env BATCH=64"), ("explain", "--jax 0.4.25,0.4.26 --cure FIX=1 --cure OTHER=1")],
)
@pytest.mark.long
def test_the_json_has_every_field_with_its_type(verb, options):
    write("app.py", APP)
    result = measured(f"jaxscale {verb} app.py:build {options}", 1, env={"OMP_NUM_THREADS": "2"})  # for a warning
    assert set(RELEASED["json"][verb]) - set(typed_paths(result)) == set()


def is_part_of(stored, read):
    if isinstance(stored, dict):
        return all(key in read and is_part_of(value, read[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(read) and all(map(is_part_of, stored, read))
    return stored == read


@pytest.mark.parametrize("folder", STORED, ids=lambda path: path.name)
def test_stored_results_open_whole(folder, capsys):
    runs = {run.id: run for run in read_runs(folder)}
    launches = {(id, one.context.round, one.context.started, one.case): one for id in runs for one in runs[id].launches}
    by_time, count = {}, 0
    for (id, round, started, _), launch in launches.items():
        by_time.setdefault((id, round, started), []).append(json.loads(msgspec.json.encode(launch)))
    for path in folder.glob("launches/*/*.jsonl"):
        for line in map(json.loads, path.read_text().splitlines()):
            for row in line.get("launches", []):
                whole = row | {"case": line.get("case", {}) | row["case"], "context": line["context"]}
                candidates = by_time[line["run"], line["context"]["round"], line["context"]["started"]]
                assert any(is_part_of(whole, one) for one in candidates)
                count += 1
            if "findings" in line:
                assert is_part_of(line["findings"], json.loads(msgspec.json.encode(runs[line["run"]].findings)))
    assert (count, capsys.readouterr().err) == (len(launches), "")


def test_the_page_shows_what_released_investigations_found():
    shutil.copytree(STORED[2], RESULTS)
    labels = [
        (story.kind, [label for label, _ in one.details if label in ("package", "cure")])
        for story in page_data(read_runs(RESULTS)).machines[0].stories
        for one in story.explanations
    ]
    assert sorted(labels) == [("changed-answer", ["package"]), ("regression", ["cure"]), ("regression", ["package"])]


def test_addresses_on_the_page_still_lead_to_their_cases():
    keys = {row.title: row.key for machine in page_data(read_runs(STORED[0])).machines for row in machine.rows}
    assert (keys["diffrax.stiff at 2 ranks"], keys["diffrax.vlasov at 2 ranks"]) == ("35de89825e", "576891fe11")
