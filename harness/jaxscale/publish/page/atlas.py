"""The page's atlas: how each compiled case shards on each release."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from jaxscale.axes import DEVICES
from jaxscale.axes.commands import published_command
from jaxscale.common.progress import one_line
from jaxscale.judge.findings import finding_of
from jaxscale.ledger.announcements import is_explained
from jaxscale.ledger.archive import Archive
from jaxscale.ledger.plans import environments_in, sharding_histories
from jaxscale.ledger.table import row_of
from jaxscale.model.cases import COMPILED_METRICS, CaseId
from jaxscale.model.findings import Finding
from jaxscale.model.results import CaseSummary
from jaxscale.publish.page.cells import key_of, title_of
from jaxscale.publish.page.operations import about
from jaxscale.publish.page.records import Atlas, Plan, Primitive, Stretch
from jaxscale.publish.page.stories import explanation_of
from jaxscale.publish.wording import describe_collective


def atlas_of(compilers: Sequence[tuple[Archive, Collection[CaseId]]]) -> Atlas:
    """Each compiler's plans come with the reader's own cases among them."""
    environments = environments_in({case: each for archive, _ in compilers for case, each in archive.series.items()})
    places = {name: index for index, name in enumerate(environments)}
    primitives = [one for archive, own in compilers for one in _primitives(archive, own, places)]
    return Atlas(environments, sorted(primitives, key=lambda one: (not one.own, bool(one.about), one.subject)))


def _primitives(archive: Archive, own: Collection[CaseId], places: dict[str, int]) -> Iterator[Primitive]:
    findings: dict[CaseId, dict[object, Finding]] = defaultdict(dict)
    own_rows = {DEVICES.without(row_of(case)) for case in own}
    for finding in archive.reported:
        if is_explained(finding) or not finding.case.family:
            key = finding.case, finding.baseline, finding.metric
            findings[DEVICES.without(row_of(finding.case))][key] = finding
    for row, stretches in sharding_histories(archive.series).items():
        newest = stretches[-1]
        fewest, most = (newest.cases[end].id for end in (0, -1))
        asked = finding_of("not-measured", DEVICES.between(fewest, most))
        drawn = [
            Stretch([places[name] for name in one.environments], one.state, [_plan(case) for case in one.cases])
            for one in stretches
        ]
        command = published_command("explain", asked)
        told = [explanation_of(one) for one in findings[row].values() if one.case.version == most.version]
        told += (explanation_of(archive.diagnoses[one.id]) for one in newest.cases if one.id in archive.diagnoses)
        subject, compiler = title_of(replace(row, compiled_for=None)), (row.compiled_for or "cpu").upper()
        yield Primitive(
            key_of(row), title_of(row), subject, compiler, about(row), command, drawn, told, row in own_rows
        )


def _plan(case: CaseSummary) -> Plan:
    values = {metric: value for metric in COMPILED_METRICS if (value := getattr(case, metric)) is not None}
    note = case.detail or "; ".join(map(describe_collective, case.collectives))
    return Plan(case.devices, values, one_line(note), case.memory_parts, case.memory_limit)
