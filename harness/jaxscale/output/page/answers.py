"""Word the two questions that readers come with, from the verdicts: can I upgrade, and how many ranks?"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from jaxscale.axes import RANKS
from jaxscale.common.figures import counted, number
from jaxscale.common.progress import one_line
from jaxscale.investigate.history.archive import Archive
from jaxscale.investigate.history.table import Table, row_of
from jaxscale.investigate.history.upgrades import Move
from jaxscale.judge.pairs import ran
from jaxscale.model.cases import CaseId, Metric
from jaxscale.model.comparisons import Comparison
from jaxscale.model.verdicts import Verdict
from jaxscale.output.page.records import Mark, RankAnswer, Upgrade

_WORSE: dict[Metric, tuple[str, str]] = {
    "run": ("{} got slower", "slower"),
    "first_call": ("the first call got slower in {}", "with a slower first call"),
    "memory": ("peak memory grew in {}", "using more memory"),
    "value": ("a tracked value rose in {}", "with a higher tracked value"),
}


def mark_of(verdict: Verdict) -> Mark:
    if not verdict.ratio or verdict.state == "not-measured":
        return "missing", "not measured"
    if verdict.state == "same":
        return "same", f"{number(verdict.ratio)}x"
    arrow, size = ("▲", verdict.ratio) if verdict.ratio > 1 else ("▼", 1 / verdict.ratio)
    if verdict.state == "inconclusive":
        return "inconclusive", f"{arrow}{number(size)}x?"
    kind = "regression" if verdict.is_worse else "improvement"
    return (
        (kind, f"{arrow}{number(size)}x") if verdict.alternated else (f"{kind} unconfirmed", f"{arrow}{number(size)}x?")
    )


def upgrade_answer(moves: Sequence[Move], keys: Mapping[CaseId, str]) -> Upgrade:
    """ "Yes" takes a verdict of `same` or better on every metric of every case that both environments have."""

    def having(test: Callable[[Move], object]) -> list[Move]:
        return list(filter(test, moves))

    wrong = having(lambda move: "changed-answer" in move.outcomes)
    lost = having(lambda move: "failure" in move.outcomes or move.loses_support)
    gained = having(lambda move: "recovery" in move.outcomes or move.gains_support)
    settled = {move.case for move in (*lost, *gained)}
    unknown = having(lambda move: move.case not in settled and any(one.is_open for one in move.verdicts))
    verdicts = [one for move in moves for one in move.verdicts if not one.follows_run]
    worse = {metric: [one for one in verdicts if one.is_worse and one.metric == metric] for metric in _WORSE}
    faster = [one for one in verdicts if one.metric == "run" and one.state == "changed" and not one.is_worse]
    counts: dict[str, Sequence[object]] = {
        "with another answer": wrong,
        "no longer working": lost,
        **{_WORSE[metric][1]: each for metric, each in worse.items()},
        "faster": faster,
        "no longer failing": gained,
        "without a verdict": unknown,
    }
    tally = ", ".join(f"{len(each)} {words}" for words, each in counts.items() if each) or "no change"
    if not moves:
        answer = "No case was measured on both, with the same settings."
    elif lost or wrong:
        what = f"{_cases(lost)} stopped working" if lost else f"the answer changed in {_cases(wrong)}"
        answer = f"Not without checking: {what}."
    else:
        answer = _slowdown(worse) or _doubt(unknown) or "Yes, as far as these cases show: none breaks or takes longer."
    ordered = sorted(moves, key=lambda move: (move not in lost, -(move.verdicts[0].ratio or 1)))
    marks = [(keys[row_of(move.case)], {one.metric: mark_of(one) for one in move.verdicts}) for move in ordered]
    return Upgrade(answer, f"Of {_cases(moves)}: {tally}." if moves else "", marks)


def _slowdown(worse: Mapping[Metric, list[Verdict]]) -> str | None:
    for metric, verdicts in worse.items():
        if confirmed := [one for one in verdicts if one.alternated]:
            return f"With care: {_WORSE[metric][0].format(_cases(confirmed))}, {_up_to(confirmed)}."
    if apart := [one for verdicts in worse.values() for one in verdicts]:
        return f"Check first: {_cases({one.case for one in apart})} did worse in a separate run, {_up_to(apart)}."
    return None


def _doubt(unknown: Sequence[Move]) -> str | None:
    undecided = [one for move in unknown for one in move.verdicts if one.is_open]
    if suspects := [one for one in undecided if one.suspect and (one.ratio or 1) > 1]:
        return f"Check first: {_cases({one.case for one in suspects})} may be slower, {_up_to(suspects)}."
    if undecided:
        return (
            f"Not known: no slowdown was shown, but there is no verdict on {_cases(unknown)} ({undecided[0].reason})."
        )
    return None


def _cases(some: Sequence[object] | set[CaseId]) -> str:
    return counted(len(some), "cases")


def _up_to(verdicts: Sequence[Verdict]) -> str:
    return f"by up to {number(max(one.ratio or 1 for one in verdicts))}x"


def rank_answers(
    archive: Archive, table: Table, mended: Mapping[CaseId, str | None], keys: Mapping[CaseId, str]
) -> dict[str, list[RankAnswer]]:
    """By environment. `mended` says, for a case that blows up along ranks, where it no longer does."""
    by_workload: dict[tuple[str, str], list[Comparison]] = defaultdict(list)
    for comparison in sorted(table.scaling(), key=lambda one: one.other.ranks):
        if comparison.axis is RANKS:
            name = " ".join((comparison.other.workload, *comparison.other.setting))
            by_workload[comparison.other.environment, one_line(name)].append(comparison)
    answers: dict[str, dict[str, list[tuple[str, str | None]]]] = defaultdict(lambda: defaultdict(list))
    for (environment, name), comparisons in by_workload.items():
        blown = [one.other for one in comparisons if any(v.is_worse and v.alternated for v in archive.verdicts(one))]
        if found := _rank_limit(archive, comparisons, blown):
            answers[environment][found[0]].append((name, keys[row_of(found[1])]))
        if len(later := {mended.get(case) for case in blown}) == 1 and (note := later.pop()):
            answers[environment][f"Later, {note}"].append((name, None))
    return {
        environment: [
            RankAnswer(text, each[text]) for text in sorted(each, key=lambda text: (text.startswith("Later"), text))
        ]
        for environment, each in answers.items()
    }


def _rank_limit(
    archive: Archive, comparisons: Sequence[Comparison], blown: Sequence[CaseId]
) -> tuple[str, CaseId] | None:
    """The answer for one workload, whose comparisons are in the order of their ranks, and the case that shows it."""
    if blown:
        return f"Blows up from {counted(blown[0].ranks, 'ranks')}", blown[0]
    cases = sorted(dict.fromkeys(side for one in comparisons for side in one.sides), key=lambda case: case.ranks)
    if failing := next((case for case in cases if any(one.failed for one in archive.series[case])), None):
        devices = f" with {failing.devices} devices" if failing.devices > 1 else ""
        return f"Fails at {counted(failing.ranks, 'ranks')}{devices}", failing
    timed = [one for one in comparisons if ran(archive.series[one.other]) or archive.verdicts(one)[0].ratio]
    if unclear := next((one for one in timed if any(v.state != "same" for v in archive.verdicts(one))), None):
        return f"Unclear at {counted(unclear.other.ranks, 'ranks')}", unclear.other
    return (f"No blow-up up to {counted(timed[-1].other.ranks, 'ranks')}", timed[-1].other) if timed else None
