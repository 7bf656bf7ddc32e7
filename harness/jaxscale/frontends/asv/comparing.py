"""`asv compare`, answered by the one judge."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from jaxscale.axes import JAX
from jaxscale.common.errors import UsageError
from jaxscale.common.progress import one_line, say, show, warn
from jaxscale.environments import machine
from jaxscale.frontends.asv.derive import derive
from jaxscale.frontends.asv.options import own_interpreters, threshold_from
from jaxscale.frontends.asv.repo import Releases
from jaxscale.frontends.asv.suite import Suite
from jaxscale.frontends.asv.table import Judged, show_table
from jaxscale.judge.findings import outcome_findings, timing_findings
from jaxscale.ledger.archive import archives_of
from jaxscale.ledger.series import Series, as_measured
from jaxscale.model.comparisons import Comparison
from jaxscale.model.launches import COMPILER
from jaxscale.model.results import Result
from jaxscale.publish import wording
from jaxscale.store.runs import read_runs


def compare(conf: Any, args: Any, suite: Suite) -> None:
    require_releases(args, "compare")
    runs = read_runs(Path(conf.results_dir))
    stored, threshold = derive(conf, suite, runs), threshold_from(args)
    releases = [Releases("", "").get_hash_from_name(name) for name in (args.revision1, args.revision2)]
    having_both = [name for name in stored if stored[name].keys() >= set(releases)]
    # Plans hold on every machine, so they join whichever is shown.
    timed = [name for name in having_both if name != COMPILER.name and args.machine in (None, name)]
    if not timed and not (COMPILER.name in having_both and args.machine in (None, COMPILER.name)):
        where = f"{args.machine} has no" if args.machine else "no machine has"
        raise UsageError(f"{where} results for {' and '.join(releases)}; asv run {','.join(releases)}")
    if not timed and not args.machine:
        warn(f"no machine has times for both, so only plans are compared; asv run {','.join(releases)}")
    cases_of = {name: min(len(stored[name][release]) for release in releases) for name in timed}
    timed = by_preference(cases_of)
    names = [*timed[:1], *{COMPILER.name}.intersection(having_both)]
    say(f"results from {' and '.join(names)}")
    if timed and (fullest := max(timed, key=cases_of.__getitem__)) != timed[0]:
        warn(f"this machine has {cases_of[timed[0]]} of these cases; --machine {fullest} has {cases_of[fullest]}")
    archives = archives_of(runs)
    archive_of = {
        replace(one, threshold=threshold): archives[name]
        for name in names
        for one in _matched(*(stored[name][release] for release in releases))
    }
    comparisons = list(archive_of)
    launches = defaultdict(list, {case: each for name in names for case, each in archives[name].series.items()})
    both = [one for one in comparisons if all(launches[side] for side in one.sides)]
    verdicts = [verdict for one in both for verdict in archive_of[one].verdicts(one)]
    outcomes = [finding for one in both for finding in outcome_findings(one, launches)]
    for finding in filter(lambda one: one.is_about_the_answer, outcomes):
        show(one_line(f"{wording.title(finding)}  {wording.sentence(finding)}"))
    show_table(suite, suite.benchmarks, Judged(comparisons, launches, verdicts), releases, args)
    result = Result(cases=(), findings=(*outcomes, *timing_findings(verdicts)), verdicts=tuple(verdicts))
    if any(one.state == "changed" and not one.alternated for one in verdicts):
        show(f"these were measured in separate runs; `asv run {','.join(releases)}` rules out drift")
    for state, text in wording.open_questions(result):
        show(one_line(f"{state}  {text}"))
    show(wording.conclusion(result))


def by_preference(cases_of_machine: dict[str, int]) -> list[str]:
    """This machine, then those with the most cases: one `explain` also leaves results for two releases."""
    return sorted(cases_of_machine, key=lambda name: (name != machine.hardware().name, -cases_of_machine[name], name))


def _matched(before: Series, after: Series) -> list[Comparison]:
    """Each case of either release against its counterpart, which may never have been launched."""
    old, new = (
        {replace(case.in_environment_of(None), version=""): as_measured(each[0]) for case, each in side.items()}
        for side in (before, after)
    )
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
