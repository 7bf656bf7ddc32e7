"""Gather everything that the page shows: a history for each machine, and the atlas."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from jaxscale.axes import axis_of
from jaxscale.common.progress import one_line
from jaxscale.ledger.announcements import announce
from jaxscale.ledger.ledger import Ledger, ledgers_of
from jaxscale.ledger.plans import environments_in
from jaxscale.ledger.series import Series, Source, as_measured, by_source
from jaxscale.ledger.stories import stories_of
from jaxscale.model.cases import CaseId
from jaxscale.publish.page.atlas import atlas_of
from jaxscale.publish.page.cells import Cells, describe_hardware
from jaxscale.publish.page.method import method
from jaxscale.publish.page.project import UNKNOWN, Project
from jaxscale.publish.page.ranks import rank_answers
from jaxscale.publish.page.records import Diagnosed, Machine, Page
from jaxscale.publish.page.stories import explanation_of, told
from jaxscale.publish.page.tracks import tracks_of
from jaxscale.store.public import BUILT_IN_FAMILIES
from jaxscale.store.runs import Run


def page_data(runs: Sequence[Run], own_runs: Collection[str] = (), project: Project = UNKNOWN) -> Page:
    """`own_runs` are the ids of those that the reader has measured."""
    own: dict[Source, set[CaseId]] = defaultdict(set)
    for run in (run for run in runs if run.id in own_runs):
        for source, launches in by_source(run.launches).items():
            own[source].update(map(as_measured, launches))
    ledgers = ledgers_of(runs)
    machines = [_machine(one, own[one.source], project) for one in ledgers if not one.source.is_a_compiler]
    plans = [(one.own, own[one.source]) for one in ledgers if one.source.is_a_compiler]
    return Page(machines, atlas_of(plans), method())


def _machine(ledger: Ledger, own: set[CaseId], project: Project) -> Machine:
    table, hardware = ledger.table, ledger.source.hardware
    stories, cells = stories_of(announce(ledger, table), table), Cells(ledger, own)
    for index, story in enumerate(stories):
        cells.mark({member.finding.case for member in story.members}, index)
    examples = {case.environment: case for case in table.launches}
    packages: dict[str, dict[str, str]] = {environment: {} for environment in examples}
    for case, launches in table.launches.items():
        if not case.pins:
            packages[case.environment] |= next((one.context.packages for one in launches if one.context.packages), {})
    worded = [told(story, table, cells) for story in stories]
    return Machine(
        name=ledger.name,
        title=f"{describe_hardware(hardware)}, {hardware.memory_gb} GB, timed by the {ledger.source.rule} call",
        measured=_dates(table.launches),
        own="none" if not own else "all" if own >= ledger.own.series.keys() else "some",
        titles={one: cells.in_words(examples[one].environment_title) for one in environments_in(table.launches)},
        packages=packages,
        rows=cells.rows,
        cells=cells.cells,
        tracks=tracks_of(ledger, cells, worded, project.dates),
        stories=worded,
        ranks=rank_answers(ledger, table, stories, cells),
        diagnoses=[
            Diagnosed(cells.index[case], explanation_of(diagnosis, cells.in_words))
            for case, diagnosis in reversed(ledger.own.diagnoses.items())
            if case in cells.index
        ],
        project=None if any(case.family in BUILT_IN_FAMILIES for case in table.launches) else project.name,
        asked=one_line(axis_of(asked).track(asked.case)) if (asked := ledger.own.last_asked) else None,
    )


def _dates(series: Series) -> str:
    times = [launches[0].context.started for launches in series.values()]
    first, last = (datetime.fromtimestamp(one, UTC).date().isoformat() for one in (min(times), max(times)))
    return f"on {first}" if first == last else f"from {first} to {last}"
