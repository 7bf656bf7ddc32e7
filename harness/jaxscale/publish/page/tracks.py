"""The page's tracks: for each axis with results, its values and the lines along it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from jaxscale.axes import COMMITS
from jaxscale.axes.environments import EnvironmentAxis
from jaxscale.common.figures import rounded
from jaxscale.common.progress import one_line
from jaxscale.ledger import table as layout
from jaxscale.ledger.ledger import Ledger
from jaxscale.model.cases import CaseId
from jaxscale.publish.page.cells import Cells, group_of, title_of
from jaxscale.publish.page.records import Line, Point, Story, Track
from jaxscale.publish.page.scaling import scaling_answer
from jaxscale.publish.page.upgrades import add_upgrades, move_of


def tracks_of(ledger: Ledger, cells: Cells, stories: Sequence[Story], dates: Mapping[str, str]) -> list[Track]:
    """Changes come before counts, and then the track that compares the most cases."""

    def drawn(track: layout.Track) -> Track | None:
        # Every case has a line of environments, so that none is left off the page.
        lines = [line for line in track.lines if len(line) > 1 or isinstance(track.axis, EnvironmentAxis)]
        if not lines:
            return None
        made = _track(track, [_line(line, track, ledger, cells) for line in lines])
        made.captions = [cells.in_words(_caption(track, case, dates)) for case in track.values.values()]
        if track.axis.question == "change":
            add_upgrades(made, lines, ledger, cells, stories)
        else:
            made.answer = scaling_answer(track, ledger)
        return made

    tracks, mixed = (
        sorted(filter(None, map(drawn, ledger.table.tracks)), key=_prominence),
        ledger.table.across_environments(),
    )
    return [*tracks, *filter(None, [mixed and drawn(mixed)])]


def _caption(track: layout.Track, case: CaseId, dates: Mapping[str, str]) -> str:
    date = dates.get(case.commit.id) if case.commit and track.axis is COMMITS else None
    return track.axis.caption(case) + (f" ({date})" if date else "")


def _prominence(track: Track) -> tuple[bool, bool, int]:
    steps = sum(len(line.points) - 1 for line in track.lines)
    return not steps, track.question != "change", -steps


def _track(track: layout.Track, lines: list[Line]) -> Track:
    cases, axis = list(track.values.values()), track.axis
    return Track(
        name=one_line(track.name),
        question=axis.question,
        is_a_history=axis.is_a_history,
        values=[one_line(label) for label in track.values],
        captions=[],
        numbers=None if axis.question == "change" else [axis.position(case) for case in cases],
        lines=lines,
        usual_pairs={on or "": _usual_pair([one for one in lines if one.on == on]) for on in {one.on for one in lines}},
    )


def _usual_pair(lines: Sequence[Line]) -> tuple[int, int]:
    """The newest two values that share at least a tenth as many cases as the best pair, so not a single program."""
    shared = Counter((point.at, later.at) for line in lines for point, later in pairwise(line.points))
    broad = [pair for pair, count in shared.items() if 10 * count >= max(shared.values())]
    last = max(point.at for line in lines for point in line.points)
    return max(broad, key=lambda pair: pair[::-1], default=(max(last - 1, 0), last))


def _line(line: layout.Line, track: layout.Track, ledger: Ledger, cells: Cells) -> Line:
    axis, first, timed = track.axis, line[0], ledger.table.with_times(line)
    points = {case: Point(track.places[axis.label(case)], cells.index[case]) for case in line}
    if axis.question == "change":
        for before, after in pairwise(timed):
            verdicts = (verdict for verdict in ledger.verdict(before, after).verdicts if not verdict.follows_run)
            points[after].step = tuple(move_of(step) for step in verdicts if step.state == "changed" or step.suspect)
    else:
        for case in timed:
            fair = axis.fair_line(ledger.series[timed[0]][0], ledger.series[case][0])
            points[case].fair = fair and rounded(fair)
    on = None if isinstance(axis, EnvironmentAxis) else first.environment
    return Line(title_of(axis.without(first)), group_of(first), on, list(points.values()))
