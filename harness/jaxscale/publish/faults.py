"""Gather the findings that are one fault, seen at several counts or in several metrics."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from jaxscale.axes import axis_of
from jaxscale.model.findings import Finding


class Fault(NamedTuple):
    finding: Finding  # the worst
    others: tuple[Finding, ...]


def faults_in(findings: Sequence[Finding]) -> list[Fault]:
    """In their order, but a wrong or changed answer comes before everything else."""
    groups: dict[object, list[Finding]] = {}
    for finding in sorted(findings, key=lambda one: not one.is_about_the_answer):
        groups.setdefault(_key(finding), []).append(finding)
    # The one that has been explained leads.
    ordered = (sorted(each, key=lambda one: not (one.causes or one.where)) for each in groups.values())
    return [Fault(first, tuple(others)) for first, *others in ordered]


def _key(finding: Finding) -> object:
    values = () if axis_of(finding).question == "scaling" else (finding.from_, finding.to)
    case = replace(finding.case, devices=1, ranks=1, nodes=1)
    if finding.case.is_compile_only and finding.kind in ("does-not-fit", "blowup") and not values:
        return case
    return finding.kind, finding.outcome, finding.axis, finding.name, values, case
