"""The stored format: the two kinds of line, and what is filled in for those written without verdicts or recipes."""

import functools
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import fields

from jaxscale.model.cases import CaseId
from jaxscale.model.environments import Addition, Recipe
from jaxscale.model.findings import Diagnosis, Finding
from jaxscale.model.launches import Context, Launch
from jaxscale.model.verdicts import Conditions, Verdict

FORMAT = 1
Line = dict[str, Any]
_ZERO_BY_DEFAULT = {one.name for one in fields(Launch) if one.default == 0}
_TOLD_BY_THE_CASE = ("workload", "params")


def launches_line(launches: Sequence[Launch]) -> Line:
    """What the launches share is said once, since histories are kept in git."""
    rows = [msgspec.to_builtins(launch, str_keys=True) for launch in launches]
    shared = {
        key: value for key, value in rows[0]["case"].items() if all(row["case"].get(key) == value for row in rows)
    }
    own = [
        {key: value for key, value in row.items() if key != "context" and (value or key not in _ZERO_BY_DEFAULT)}
        | {"case": {key: value for key, value in row["case"].items() if key not in shared}}
        for row in rows
    ]
    return {"context": rows[0]["context"], "case": shared, "launches": own}


def read_launches(line: Line) -> list[Launch]:
    context = msgspec.convert(line["context"], Context)
    rows = [
        {**row, "case": _with_recipe(line.get("case", {}) | row["case"]), "context": context}
        for row in line["launches"]
    ]
    return msgspec.convert(rows, list[Launch], str_keys=True)


def conclusions_line(findings: Sequence[Finding], verdicts: Sequence[Verdict], diagnoses: Sequence[Diagnosis]) -> Line:
    """A verdict names its cases and conditions by their place in a list, and leaves out its defaults."""
    cases: dict[CaseId, int] = {}
    conditions: list[Conditions | None] = []
    rows = []
    for verdict in verdicts:
        if verdict.conditions not in conditions:
            conditions.append(verdict.conditions)
        row = {
            key: value for key, value in msgspec.to_builtins(verdict).items() if value and key not in _TOLD_BY_THE_CASE
        }
        row["case"], row["baseline"] = (cases.setdefault(one, len(cases)) for one in (verdict.case, verdict.baseline))
        rows.append(row | {"conditions": conditions.index(verdict.conditions)})
    line: Line = msgspec.to_builtins({"findings": findings, "cases": list(cases), "conditions": conditions})
    return line | {"verdicts": rows} | ({"diagnoses": msgspec.to_builtins(diagnoses)} if diagnoses else {})


def read_diagnoses(line: Line) -> list[Diagnosis]:
    return msgspec.convert(line.get("diagnoses", []), list[Diagnosis])


def read_conclusions(line: Line) -> tuple[list[Finding], list[Verdict]]:
    rows = [
        row | {side: _with_recipe(row[side]) for side in ("case", "baseline") if row.get(side)}
        for row in line["findings"]
    ]
    findings = msgspec.convert(rows, list[Finding])
    if "verdicts" not in line:
        return findings, [_verdict_behind(one) for one in findings if one.metric and one.kind != "inconclusive"]
    cases, rows = msgspec.convert(line["cases"], list[CaseId]), []
    for row in line["verdicts"]:
        case, baseline, conditions = cases[row["case"]], cases[row["baseline"]], line["conditions"][row["conditions"]]
        told = {"workload": case.workload, "params": dict(case.params)}
        rows.append(row | told | {"case": case, "baseline": baseline, "conditions": conditions})
    return findings, msgspec.convert(rows, list[Verdict])


def _verdict_behind(finding: Finding) -> Verdict:
    shared = {name: getattr(finding, name) for name in Verdict.__struct_fields__ if name in finding.__struct_fields__}
    return Verdict(state="changed", **shared)


def _with_recipe(case: Line) -> Line:
    return case if "recipe" in case else case | {"recipe": _recipe_named(case["environment"])}


@functools.cache
def _recipe_named(name: str) -> Recipe | None:
    """A release's environment is named like "0.4.31 +optax +mine@3f2a1c", and the user's own "python 3f2a1c"."""
    release, *labels = name.split(" +")
    if not release[:1].isdigit():
        return None
    return Recipe(release, tuple(Addition(one, one.partition("@")[0] if "@" in one else None) for one in labels))
