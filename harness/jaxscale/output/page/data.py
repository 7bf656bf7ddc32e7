"""Gather everything that the page shows, one set for each machine."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import asdict, replace
from packaging.version import Version

from jaxscale.axes import COUNTS, RANKS, axis_of
from jaxscale.axes.commands import published_command
from jaxscale.axes.counts import describe_case
from jaxscale.common.privacy import digest, digest_of_text
from jaxscale.common.progress import one_line, printable_lines
from jaxscale.investigate.history.announcements import Announced, announce
from jaxscale.investigate.history.archive import Archive, archives_of
from jaxscale.investigate.history.mending import Mending
from jaxscale.investigate.history.table import Table, row_of
from jaxscale.investigate.history.upgrades import upgrades
from jaxscale.judge.findings import is_striking, timing_findings
from jaxscale.judge.summary import summarise
from jaxscale.model.cases import CaseId
from jaxscale.model.launches import COMPILER, Failure, Launch
from jaxscale.output import wording
from jaxscale.output.page.answers import mark_of, rank_answers, upgrade_answer
from jaxscale.output.page.method import method
from jaxscale.output.page.records import Cell, Machine, Page, Row, Story, Upgrade
from jaxscale.store.runs import Run

_SECTIONS = {"recovery": "gains", "improvement": "gains", "inconclusive": "doubts"}


def page_data(runs: Sequence[Run]) -> Page:
    """The machine with the most results comes first."""
    timed = (item for item in archives_of(runs).items() if item[0] != COMPILER.name)
    archives = dict(sorted(timed, key=lambda item: -len(item[1].series)))
    tables = {name: Table(archive.series) for name, archive in archives.items()}
    announced = {name: announce(archives[name], table) for name, table in tables.items()}
    mendings = {name: Mending(table, announced[name]) for name, table in tables.items()}
    machines = []
    for name, table in tables.items():
        noted = [(one, mendings[name].note(one.finding, list(mendings.values()))) for one in announced[name]]
        machines.append(_machine(name, archives[name], table, noted))
    # Releases are compared on one machine only, so the newest upgrade may have its answer on another.
    newest = {one.name: _release(tables[one.name], one.newest_pair[1]) for one in machines}
    leader = max((one.name for one in machines if len(set(one.newest_pair)) == 2), key=newest.__getitem__, default=None)
    for machine in machines:
        machine.newer_elsewhere = leader if leader and newest[leader] > newest[machine.name] else None
    return Page(machines, method())


def _machine(name: str, archive: Archive, table: Table, noted: Sequence[tuple[Announced, str | None]]) -> Machine:
    keys = {row: _key(row) for row in table.rows}
    packages: dict[str, dict[str, str]] = {environment: {} for environment in table.environments}
    for case, launches in table.launches.items():
        packages[case.environment] |= next((one.context.packages for one in launches if one.context.packages), {})
    answers: dict[str, dict[str, Upgrade]] = defaultdict(dict)
    for before, after, moves in upgrades(archive, table):
        answers[before][after] = upgrade_answer(moves, keys)
    mended = {
        one.finding.case: note for one, note in noted if one.finding.kind == "blowup" and one.finding.axis == RANKS.name
    }
    return Machine(
        name=name,
        hardware=next(iter(table.launches.values()))[0].context.hardware,
        environments=list(table.environments),
        titles={environment: case.environment_title for environment, case in table.environments.items()},
        packages=packages,
        rows=_rows(archive, table, keys),
        findings=[_story(one, note, keys) for one, note in noted],
        upgrades=dict(answers),
        newest_pair=_newest_pair(table),
        ranks=rank_answers(archive, table, mended, keys),
    )


def _key(row: CaseId) -> str:
    """A row's key is in the addresses that readers share, so it is made of a fixed list of fields."""
    names = ["workload", "version", "environment", "params", "devices", "ranks", "nodes", "split", "family", "args",
             "setting", "platform", "copy", "is_program"]  # fmt: skip
    values = asdict(row)
    names += (name for name in ("variants", "sizes", "pins", "commit") if values[name])
    return digest_of_text(f"(CaseId({', '.join(f'{name}={values[name]!r}' for name in names)}),)")


def _release(table: Table, environment: str) -> Version:
    recipe = table.environments[environment].recipe
    return Version(recipe.jax if recipe else "0")


def _newest_pair(table: Table) -> tuple[str, str]:
    """The last two of the environments that have at least half as many rows as the fullest."""
    sizes = {name: sum(name in cases for cases in table.rows.values()) for name in table.environments}
    broad = [name for name, size in sizes.items() if 2 * size >= max(sizes.values())]
    names = broad if len(broad) > 1 else list(sizes)
    return names[-2:][0], names[-1]


def _rows(archive: Archive, table: Table, keys: Mapping[CaseId, str]) -> list[Row]:
    cells = {case: _cell(launches) for case, launches in table.launches.items()}
    for one in table.scaling():
        contexts = (table.launches[side][0].context for side in one.sides)
        cells[one.other].fair[one.axis.name] = round(one.axis.fair_ratio(one, *contexts), 3)
        cells[one.baseline].fair[one.axis.name] = 1
    for verdict in (verdict for one in table.neighbours() for verdict in archive.verdicts(one)):
        for finding in filter(is_striking, timing_findings([verdict])):
            cells[verdict.case].steps[verdict.metric] = (*mark_of(verdict), one_line(wording.sentence(finding)))
    return [
        Row(
            key=keys[row],
            title=one_line(" ".join((describe_case(row), *row.setting))),
            group=row.family or "your workloads",
            counts={axis.name: axis.of(row) for axis in COUNTS},
            lines={
                axis.name: [keys[one] for one in line] for axis in COUNTS if len(line := table.along(axis, row)) > 1
            },
            cells={environment: cells[case] for environment, case in cases.items()},
        )
        for row, cases in table.rows.items()
    ]


def _cell(launches: Sequence[Launch]) -> Cell:
    summary = summarise(launches)
    return Cell(
        outcome=summary.outcome,
        launches=summary.launches,
        failures=summary.failures,
        run=[launch.run_s for launch in launches if launch.run_s],
        first_call=[launch.first_call_s for launch in launches if launch.first_call_s],
        memory=[round(launch.memory, -5) for launch in launches if launch.memory],
        failure=summary.failure and _printable(summary.failure),
    )


def _printable(failure: Failure) -> Failure:
    stacks = {rank: "\n".join(printable_lines(stack)) for rank, stack in failure.stacks.items()}
    output = "\n".join(printable_lines(failure.output))
    return replace(failure, detail=one_line(failure.detail), stacks=stacks, waits_at={}, output=output)


def _story(announced: Announced, mended: str | None, keys: Mapping[CaseId, str]) -> Story:
    finding, on = announced.finding, announced.finding.case.environment
    is_a_step = axis_of(finding).question == "change" and finding.kind != "failure"
    return Story(
        kind=finding.kind,
        title=wording.title(finding),
        sentence=one_line(wording.sentence(finding)),
        command=published_command("run", finding),
        section=_SECTIONS.get(finding.kind, "mended" if mended else "standing"),
        group=digest(finding.kind, finding.workload, is_a_step and on),
        row=keys[row_of(finding.case)],
        on=on,
        confirmed=announced.confirmed,
        details=[(label, one_line(text)) for label, text in wording.details(finding) if label != "no cure"],
        mended=mended,
    )
