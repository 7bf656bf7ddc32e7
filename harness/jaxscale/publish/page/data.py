"""Gather everything that the page shows: a history for each machine, and the atlas."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from jaxscale.judge.thresholds import POLICIES
from jaxscale.ledger.announcements import announce
from jaxscale.ledger.archive import Archive, archives_of
from jaxscale.ledger.joints import History
from jaxscale.ledger.plans import environments_in
from jaxscale.ledger.series import Series, as_measured
from jaxscale.ledger.stories import stories_of
from jaxscale.ledger.table import Table
from jaxscale.model.cases import CaseId
from jaxscale.model.launches import COMPILER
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
    archives = archives_of(runs)
    plans = archives.pop(COMPILER.name, Archive([], {}))
    names = sorted(archives, key=lambda name: -len(archives[name].series))
    own = {(one.machine.cpu, as_measured(one)) for run in runs if run.id in own_runs for one in run.launches}
    machines = []
    for name in names:
        series = archives[name].series
        others = [archives[one] for one in names[1:]] if name == names[0] else []
        own_cases = {case for case, each in series.items() if (each[0].machine.cpu, case) in own}
        machines.append(_machine(name, History(archives[name], others), series, own_cases))
    return Page(machines, atlas_of(plans, {case for _, case in own}), method(), POLICIES["change"].threshold)


def _machine(name: str, history: History, measured_here: Series, own: set[CaseId]) -> Machine:
    table = Table(history.series, [(one.baseline, one.case) for one in history.judged_in_runs()])
    stories, cells = stories_of(announce(history, table), table), Cells(history, table, own)
    for index, story in enumerate(stories):
        cells.mark({member.finding.case for member in story.members}, index)
    examples = {case.environment: case for case in table.launches}
    packages: dict[str, dict[str, str]] = {environment: {} for environment in examples}
    for case, launches in table.launches.items():
        if not case.pins:
            packages[case.environment] |= next((one.context.packages for one in launches if one.context.packages), {})
    hardware = max((each[0].machine for each in measured_here.values()), key=lambda one: one.accelerator)
    return Machine(
        name=name,
        title=f"{describe_hardware(hardware)}, {hardware.memory_gb} GB",
        measured=_dates(table.launches),
        own="none" if not own else "all" if own >= measured_here.keys() else "some",
        titles={one: examples[one].environment_title for one in environments_in(table.launches)},
        packages=packages,
        rows=cells.rows,
        cells=cells.cells,
        tracks=tracks_of(history, table, cells),
        stories=[told(story, table, cells) for story in stories],
        ranks=rank_answers(history, table, stories, cells),
    )


def _dates(series: Series) -> str:
    times = [launches[0].context.started for launches in series.values()]
    first, last = (datetime.fromtimestamp(one, UTC).date().isoformat() for one in (min(times), max(times)))
    return f"on {first}" if first == last else f"from {first} to {last}"
