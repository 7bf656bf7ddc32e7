"""Gather everything that the page shows: a history for each machine, and the atlas."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from jaxscale.ledger.announcements import announce
from jaxscale.ledger.archive import Archive
from jaxscale.ledger.ledger import Ledger, ledgers_of
from jaxscale.ledger.plans import environments_in
from jaxscale.ledger.series import PLANS, Series, Source, as_measured, by_source
from jaxscale.ledger.stories import stories_of
from jaxscale.model.cases import CaseId
from jaxscale.publish.page.atlas import atlas_of
from jaxscale.publish.page.cells import Cells, describe_hardware
from jaxscale.publish.page.method import method
from jaxscale.publish.page.ranks import rank_answers
from jaxscale.publish.page.records import Machine, Page
from jaxscale.publish.page.stories import told
from jaxscale.publish.page.tracks import tracks_of
from jaxscale.store.runs import Run


def page_data(runs: Sequence[Run], own_runs: Collection[str] = ()) -> Page:
    """`own_runs` are the ids of those that the reader has measured."""
    own: dict[Source, set[CaseId]] = defaultdict(set)
    for run in (run for run in runs if run.id in own_runs):
        for source, launches in by_source(run.launches).items():
            own[source].update(map(as_measured, launches))
    machines = []
    plans = Archive()
    for ledger in ledgers_of(runs):
        if ledger.source == PLANS:
            plans = ledger.own
            continue
        machines.append(_machine(ledger, own[ledger.source]))
    return Page(machines, atlas_of(plans, own[PLANS]), method())


def _machine(ledger: Ledger, own: set[CaseId]) -> Machine:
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
        titles={one: examples[one].environment_title for one in environments_in(table.launches)},
        packages=packages,
        rows=cells.rows,
        cells=cells.cells,
        tracks=tracks_of(ledger, cells, worded),
        stories=worded,
        ranks=rank_answers(ledger, table, stories, cells),
    )


def _dates(series: Series) -> str:
    times = [launches[0].context.started for launches in series.values()]
    first, last = (datetime.fromtimestamp(one, UTC).date().isoformat() for one in (min(times), max(times)))
    return f"on {first}" if first == last else f"from {first} to {last}"
