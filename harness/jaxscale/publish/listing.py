"""Print the cases of a plan, for `--list`."""

import msgspec
from tabulate import tabulate

from jaxscale.common import progress
from jaxscale.common.figures import counted
from jaxscale.model.cases import Case
from jaxscale.model.comparisons import Plan


def show(plan: Plan, *, as_json: bool) -> None:
    if as_json:
        progress.show(msgspec.json.encode({"schema": 1, "cases": list(map(_fields, plan.cases))}).decode())
    else:
        headers = ("case", "environment", "devices", "ranks", "nodes")
        progress.show(tabulate(map(_row, plan.cases), headers, tablefmt="plain", disable_numparse=True))
    for warning in plan.warnings:
        progress.warn(warning)
    progress.say(
        f"{counted(len(plan.cases), 'cases')} in {counted(len(plan.comparisons), 'comparisons')}; none was run"
    )


def _row(case: Case) -> tuple[object, ...]:
    environment = case.environment
    own = [] if environment.recipe else [environment.label]
    title = case.id.environment_title if environment.recipe and not case.checkout else f"jax {environment.jax}"
    place = ", ".join((*own, title, *case.id.sources.values()))
    return progress.one_line(case.id.label), progress.one_line(place), case.devices, case.ranks, case.nodes


def _fields(case: Case) -> dict[str, object]:
    """Those of a measured case that are known beforehand."""
    return {
        "workload": case.id.workload,
        "params": dict(case.id.params),
        "jax": case.environment.jax,
        "environment": case.environment.label,
        "devices": case.devices,
        "ranks": case.ranks,
        "nodes": case.nodes,
        "id": case.id,
    }
