"""What commit c475427 released keeps working: its options and API, and the results that it stored."""

import inspect
import json
import re
import shutil

import jaxscale
import msgspec
import pytest
from jaxscale.frontends.cli import app
from jaxscale.publish.page.data import page_data
from jaxscale.store.runs import content_of, read_runs
from typer.testing import CliRunner

from support import RESULTS, ROOT

RELEASED = json.loads((ROOT / "tests/data/released-interface.json").read_text())
STORED = [ROOT / "results", *(ROOT / f"tests/data/format-1{kind}" for kind in ("", "-investigated", "-axes"))]


@pytest.mark.parametrize("verb", RELEASED["options"])
def test_every_option_is_still_there(verb):
    shown = CliRunner().invoke(app, [verb, "--help"]).stdout
    assert set(RELEASED["options"][verb]) <= set(re.findall(r"--[\w-]+", shown))


@pytest.mark.parametrize("name", RELEASED["parameters"])
def test_every_parameter_keeps_its_place_and_new_ones_have_defaults(name):
    now, then = list(inspect.signature(getattr(jaxscale, name)).parameters.values()), RELEASED["parameters"][name]
    assert set(then) <= {one.name for one in now}
    positional = [one.name for one in now if one.kind == one.POSITIONAL_OR_KEYWORD]
    assert positional[: len(then)] == then[: len(positional)]
    assert all(one.default is not one.empty for one in now if one.name not in then)


def is_part_of(stored, read):
    if isinstance(stored, dict):
        return all(key in read and is_part_of(value, read[key]) for key, value in stored.items())
    if isinstance(stored, list):  # a record that is stored as a list may gain fields, which are then empty
        return len(stored) <= len(read) and all(map(is_part_of, stored, read)) and not any(read[len(stored) :])
    return stored == read


@pytest.mark.parametrize("folder", STORED, ids=lambda path: path.name)
def test_stored_results_open_whole(folder, capsys):
    runs = {run.id: run for run in read_runs(folder)}
    launches = {(id, one.context.round, one.context.started, one.case): one for id in runs for one in runs[id].launches}
    by_time, count = {}, 0
    for (id, round, started, _), launch in launches.items():
        by_time.setdefault((id, round, started), []).append(json.loads(msgspec.json.encode(launch)))
    for path in folder.glob("launches/*/*.jsonl*"):
        for line in map(json.loads, content_of(path).splitlines()):
            for row in line.get("launches", []):
                whole = row | {"case": line.get("case", {}) | row["case"], "context": line["context"]}
                candidates = by_time[line["run"], line["context"]["round"], line["context"]["started"]]
                assert any(is_part_of(whole, one) for one in candidates)
                count += 1
            if "findings" in line:
                assert is_part_of(line["findings"], json.loads(msgspec.json.encode(runs[line["run"]].findings)))
            if "verdicts" in line:
                stored = [
                    row
                    | {side: line["cases"][row[side]] for side in ("case", "baseline")}
                    | {"conditions": line["conditions"][row["conditions"]]}
                    for row in line["verdicts"]
                ]
                assert is_part_of(stored, json.loads(msgspec.json.encode(runs[line["run"]].verdicts)))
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


def test_the_page_shows_what_was_found_along_every_axis():
    data = page_data(read_runs(STORED[3]))
    kinds = sorted(story.kind for story in data.machines[0].stories)
    assert kinds == ["blowup", "failure", "regression", "regression"]
    assert "plan.py:build" in msgspec.json.encode(data.atlas).decode()
