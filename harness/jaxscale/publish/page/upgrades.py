"""Word the ledger's answer to "can I upgrade?" for each pair of values along a track."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxscale.axes.commands import published_command
from jaxscale.common.figures import counted, number, rounded
from jaxscale.judge.findings import finding_of
from jaxscale.ledger import table as layout
from jaxscale.ledger.ledger import Change, Ledger
from jaxscale.model.reasons import Reason
from jaxscale.model.verdicts import Verdict
from jaxscale.publish.page.cells import Cells
from jaxscale.publish.page.records import Cell, Crossing, Move, MoveState, Story, Tone, Track, Upgrade

# Pairs grow with the square of a history. An older value is set only beside its neighbours and the newest.
_VALUES_WITH_EVERY_PAIR = 64
_MOST_NAMED = 3
_SLOWDOWNS = {
    "run": ("{} got slower", "slower"),
    "first_call": ("the first call got slower in {}", "with a slower first call"),
    "memory": ("peak memory grew in {}", "using more memory"),
    "value": ("a tracked value rose in {}", "with a higher tracked value"),
}


class _Passage(NamedTuple):
    """One line between two values."""

    change: Change
    moves: list[tuple[MoveState, Verdict]]  # of the verdicts that bear on the answer
    cells: list[int]  # those that it steps to, in the order of the track
    end: Cell


def add_upgrades(
    track: Track, lines: Sequence[layout.Line], ledger: Ledger, cells: Cells, stories: Sequence[Story]
) -> None:
    """`lines` hold the cases behind the track's own lines."""
    passages: dict[tuple[str, int, int], dict[int, _Passage]] = defaultdict(dict)
    for index, (line, cases) in enumerate(zip(track.lines, lines, strict=True)):
        places = [point.cell for point in line.points]
        for start, end in _pairs([point.at for point in line.points], len(track.values)):
            if any(cells.cells[places[side]].outcome != "unsupported" for side in (start, end)):
                change = ledger.verdict(cases[start], cases[end])
                telling = (
                    one for one in change.verdicts if not one.follows_run and (one.ratio or change.fate == "runs")
                )
                passed = places[min(start, end) + 1 : max(start, end) + 1]
                passage = _Passage(change, [(_state(one), one) for one in telling], passed, cells.cells[places[end]])
                passages[line.on or "", line.points[start].at, line.points[end].at][index] = passage
    crossings: dict[Crossing, int] = {}
    for (on, start, end), by_line in passages.items():
        every = list(by_line.values())
        own = {index: crossings.setdefault(_crossing(one, cells), len(crossings)) for index, one in by_line.items()}
        told = list(_reasons(every, track.name, cells, stories, "regression" if start < end else "improvement"))
        tone, answer, tally, behind = _answer(every)
        decisive, indices = behind[:_MOST_NAMED], list(by_line)
        is_settled = answer.startswith(("Not without", "With care"))
        command = _command(every[decisive[0]].change, is_settled=is_settled) if decisive else ""
        firsts = dict(reversed(told))
        reasons = [(story, firsts[story]) for story in dict.fromkeys(story for story, _ in told)]
        named = [indices[one] for one in decisive]
        track.upgrades[f"{on} {start} {end}"] = Upgrade(tone, answer, tally, reasons, named, command, own)
    track.crossings = list(crossings)


def _command(change: Change, *, is_settled: bool) -> str:
    return published_command("explain" if is_settled else "run", finding_of("not-measured", change.comparison))


def _pairs(places: Sequence[int], values: int) -> Iterator[tuple[int, int]]:
    recent = [index for index, place in enumerate(places) if place >= values - _VALUES_WITH_EVERY_PAIR]
    older = (
        (index, later) for index in range(len(places) - max(len(recent), 1)) for later in {index + 1, len(places) - 1}
    )
    for pair in itertools.chain(itertools.combinations(recent, 2), older):
        yield from (pair, pair[::-1])


def _state(verdict: Verdict) -> MoveState:
    is_worse = ((verdict.ratio or 1) > 1) != verdict.is_a_rate
    if verdict.state == "changed" and verdict.alternated:
        return "worse" if is_worse else "better"
    if verdict.state == "changed" or verdict.suspect:
        return "maybe-worse" if is_worse else "maybe-better"
    return "same" if verdict.state == "same" else "no-step" if verdict.code is Reason.NO_STEP else "open"


def _reason(verdict: Verdict) -> str | None:
    return "measured in separate runs" if verdict.state == "changed" and not verdict.alternated else verdict.reason


def move_of(verdict: Verdict, own_figures: object = None) -> Move:
    figures = (verdict.before, verdict.after)
    if figures == own_figures:
        return Move(verdict.metric, _state(verdict), None, _reason(verdict))
    return Move(
        verdict.metric, _state(verdict), (rounded(figures[0] or 0, 3), rounded(figures[1] or 0, 3)), _reason(verdict)
    )


def _crossing(passage: _Passage, cells: Cells) -> Crossing:
    change = passage.change
    old, new = cells[change.comparison.baseline].figures, passage.end.figures
    moves = (move_of(verdict, (old.get(verdict.metric), new.get(verdict.metric))) for verdict in change.verdicts)
    return Crossing(change.fate, change.is_carried, tuple(moves))


def _changes_answer(passage: _Passage) -> bool:
    return any(finding.kind == "changed-answer" for finding in passage.change.outcomes)


def _answer(passages: Sequence[_Passage]) -> tuple[Tone, str, str, list[int]]:
    """The tone, the sentence, the tally, and the passages behind it, the worst first.

    "Yes" takes `same` or better on every metric of every case.
    """
    having: dict[str, dict[int, None]] = defaultdict(dict)  # the passages with a fate, a state, or a state of a metric
    verdicts = defaultdict(list)
    for index, passage in enumerate(passages):
        having["wrong" if _changes_answer(passage) else "alike"][index] = having[passage.change.fate][index] = None
        for state, verdict in passage.moves:
            for key in (state, f"{state} {verdict.metric}"):
                having[key][index] = None
                verdicts[key].append(verdict)
    having["doubt"] = having["open"] | having["maybe-worse"] | having["maybe-better"] | having["neither"]
    parts = {"lost": "no longer working", "wrong": "with another answer"}
    parts |= {f"worse {metric}": words for metric, (_, words) in _SLOWDOWNS.items()}
    parts |= {"better run": "faster", "gained": "no longer failing", "doubt": "with a metric in doubt"}
    counts = ", ".join(f"{len(having[key])} {words}" for key, words in parts.items() if having[key])
    tally = f"Of {counted(len(passages), 'cases')}: {counts or 'no change'}."
    if carried := sum(passage.change.is_carried for passage in passages):
        tally += f" The figures of {counted(carried, 'cases')} were carried across machines."

    def cases(key: str) -> str:
        return counted(len(having[key]), "cases")

    def largest(key: str) -> Verdict:
        return max(verdicts[key], key=lambda verdict: verdict.ratio or 0)

    def behind(key: str) -> list[int]:
        def size(index: int) -> float:
            own = (one for state, one in passages[index].moves if key in (state, f"{state} {one.metric}"))
            return max((one.ratio or 0 for one in own), default=0)

        return sorted(having[key], key=size, reverse=True)

    if having["lost"]:
        return "bad", f"Not without checking: {cases('lost')} stopped working.", tally, behind("lost")
    if having["wrong"]:
        return "bad", f"Not without checking: the answer changed in {cases('wrong')}.", tally, behind("wrong")
    for metric, (words, _) in _SLOWDOWNS.items():
        if having[key := f"worse {metric}"]:
            worst = f"by up to {number(largest(key).ratio or 1)}x"
            return "care", f"With care: {words.format(cases(key))}, {worst}.", tally, behind(key)
    if having[key := "maybe-worse"]:
        worst = f"by up to {number(largest(key).ratio or 1)}x ({_reason(largest(key))})"
        return "care", f"Check first: {cases(key)} may be slower, {worst}.", tally, behind(key)
    if having[key := "doubt"]:
        why = next(map(_reason, verdicts["open"] + verdicts["maybe-better"]), None)
        why = why or f"it works on neither: {passages[next(iter(having[key]))].end.outcome}"
        words = f"Not known: no slowdown was shown, but there is no verdict on {cases(key)} ({why})."
        return "unknown", words, tally, behind(key)
    if having["no-step"]:
        words = "Probably: the steps between them leave no case slower, but no run has compared the two."
        return "unknown", words, tally, []
    same = verdicts["same run"] or verdicts["same value"]
    missed = max((verdict.excludes or max(verdict.interval or (1,)) for verdict in same), default=None)
    limit = f" A slowdown of up to {number(missed)}x could have been missed." if missed else ""
    return "good", f"Yes, as far as these cases show: none breaks or gets slower.{limit}", tally, []


def _reasons(
    passages: Sequence[_Passage], track: str, cells: Cells, stories: Sequence[Story], kind: str
) -> Iterator[tuple[int, int]]:
    """The stories and cells behind what is lost, answers otherwise or is worse, the largest first.

    Steps are of this `kind`.
    """

    def passed(passage: _Passage, kind: str) -> Iterator[tuple[int, int]]:
        for cell in passage.cells:
            own = (index for index in cells.cells[cell].stories if stories[index].track == track)
            yield from ((cell, index) for index in own if stories[index].kind == kind and stories[index].confirmed)

    for passage in (passage for passage in passages if passage.change.fate == "lost"):
        end = cells.index[passage.change.comparison.other]
        yield from ((index, end) for index in passage.end.stories if stories[index].kind == "failure")
    for passage in filter(_changes_answer, passages):
        yield from ((index, cell) for cell, index in passed(passage, "changed-answer"))
    found = []
    for passage in passages:
        if worse := {verdict.metric: verdict.ratio or 0 for state, verdict in passage.moves if state == "worse"}:
            # A step that a later one has undone comes last.
            steps = [
                (not stories[index].mended, member.size or 0, (index, cell))
                for cell, index in passed(passage, kind)
                for member in stories[index].members
                if member.cell == cell and member.metric in worse
            ]
            found += [(max(worse.values()), max(steps)[-1])] if steps else []
    yield from (reason for _, reason in sorted(found, reverse=True))
