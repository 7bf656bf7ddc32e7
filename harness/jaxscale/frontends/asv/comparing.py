"""`asv compare`, answered by the ledger."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from jaxscale.axes import JAX
from jaxscale.common.errors import UsageError
from jaxscale.common.figures import counted
from jaxscale.common.progress import one_line, say, show, warn
from jaxscale.environments import machine
from jaxscale.frontends.asv.derive import derive, releases_in
from jaxscale.frontends.asv.options import own_interpreters, threshold_from
from jaxscale.frontends.asv.repo import Releases
from jaxscale.frontends.asv.suite import Suite
from jaxscale.frontends.asv.table import Judged, show_table
from jaxscale.judge.conclusion import conclude
from jaxscale.ledger.ledger import Ledger, ledgers_of
from jaxscale.ledger.series import Series, as_measured
from jaxscale.model.cases import CaseId
from jaxscale.model.comparisons import Comparison, Plan
from jaxscale.publish import wording
from jaxscale.store.runs import read_runs


def compare(conf: Any, args: Any, suite: Suite) -> None:
    require_releases(args, "compare")
    ledgers = ledgers_of(read_runs(Path(conf.results_dir)))
    derive(conf, suite, ledgers)
    releases = [Releases("", "").get_hash_from_name(name) for name in (args.revision1, args.revision2)]
    having_both = {}
    for ledger in ledgers:
        stored = releases_in(ledger.series, conf, suite)
        # Plans hold on every machine, so they join whichever is shown.
        if stored.keys() >= set(releases) and (ledger.source.is_a_compiler or args.machine in (None, ledger.name)):
            having_both[ledger] = _matched(*(stored[release] for release in releases))
    if not any(args.machine in (None, ledger.name) for ledger in having_both):
        where = f"{args.machine} has no" if args.machine else "no machine has"
        raise UsageError(f"{where} results for {' and '.join(releases)}; asv run {','.join(releases)}")
    if not args.machine and all(ledger.source.is_a_compiler for ledger in having_both):
        warn(f"no machine has times for both, so only plans are compared; asv run {','.join(releases)}")
    ledger_of = _chosen(having_both)
    counts = Counter(ledger.name for ledger in ledger_of.values())
    say(f"results from {' and '.join(f'{name} ({count})' for name, count in counts.items())}")
    launches = defaultdict(list, {side: ledger_of[one].series.get(side, []) for one in ledger_of for side in one.sides})
    changes = {
        one: ledger.verdict(*one.sides, threshold_from(args))
        for one, ledger in ledger_of.items()
        if all(launches[side] for side in one.sides)
    }
    result = conclude(Plan((), tuple(changes)), launches, judged={one: changes[one].verdicts for one in changes})
    for finding in filter(lambda one: one.is_about_the_answer, result.findings):
        show(one_line(f"{wording.title(finding)}  {wording.sentence(finding)}"))
    show_table(suite, suite.benchmarks, Judged(list(ledger_of), launches, result.verdicts), releases, args)
    if carried := sum(change.is_carried for change in changes.values()):
        show(
            f"the figures of {counted(carried, 'cases')} were carried across machines, through a release that both ran"
        )
    if any(one.state == "changed" and not one.alternated for one in result.verdicts):
        show(f"some were measured in separate runs; `asv run {','.join(releases)}` rules out drift")
    for state, text in wording.open_questions(result):
        show(one_line(f"{state}  {text}"))
    show(wording.conclusion(result))


def _chosen(having_both: dict[Ledger, list[Comparison]]) -> dict[Comparison, Ledger]:
    """Each row comes from one machine: the first by preference that has it on both releases."""
    by_name = {ledger.name: ledger for ledger in having_both}
    rows: dict[CaseId, tuple[Comparison, Ledger]] = {}
    for needs in (all, any):
        for name in by_preference({ledger.name: len(each) for ledger, each in having_both.items()}):
            ledger = by_name[name]
            for one in having_both[ledger]:
                if needs(side in ledger.series for side in one.sides):
                    rows.setdefault(replace(_row_of(one.other), setting=()), (one, ledger))
    return dict(rows.values())


def by_preference(cases_of_machine: dict[str, int]) -> list[str]:
    """This machine, then those with the most cases: one `explain` also leaves results for two releases."""
    return sorted(cases_of_machine, key=lambda name: (name != machine.hardware().name, -cases_of_machine[name], name))


def _row_of(case: CaseId) -> CaseId:
    return replace(case.in_environment_of(None), version="")


def _matched(before: Series, after: Series) -> list[Comparison]:
    """Each case of either release against its counterpart, which may never have been launched."""
    old, new = ({_row_of(case): as_measured(each[0]) for case, each in side.items()} for side in (before, after))
    first, second = next(iter(before)), next(iter(after))
    return [
        JAX.between(old.get(row) or row.in_environment_of(first), new.get(row) or row.in_environment_of(second))
        for row in old | new
    ]


def require_releases(args: Any, command: str) -> None:
    if own_interpreters(args):
        raise UsageError(
            f"`asv {command}` compares releases; for environments of yours, type jaxscale run --python A,B"
        )
