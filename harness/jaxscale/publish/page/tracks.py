"""The page's tracks: for each axis with results, its values and the lines along it."""

from collections import Counter
from collections.abc import Mapping, Sequence

from jaxscale.axes.environments import EnvironmentAxis
from jaxscale.common.figures import rounded
from jaxscale.common.progress import one_line
from jaxscale.judge.levels import Level
from jaxscale.ledger import table as layout
from jaxscale.ledger.joints import History
from jaxscale.ledger.upgrades import baselines_in_runs, stops_on
from jaxscale.model.cases import CaseId
from jaxscale.model.verdicts import Verdict
from jaxscale.publish.page.cells import Cells, group_of, title_of
from jaxscale.publish.page.records import Line, Move, Point, Track


def tracks_of(history: History, table: layout.Table, cells: Cells) -> list[Track]:
    """Changes come before counts, and then the track that compares the most cases."""
    compared, tracks = baselines_in_runs(history), []
    for track in table.tracks:
        # Every case has a line of environments, so that none is left off the page.
        if lines := [line for line in track.lines if len(line) > 1 or isinstance(track.axis, EnvironmentAxis)]:
            tracks.append(_track(track, [_line(line, track, history, table, cells, compared) for line in lines]))
    tracks.sort(key=_prominence)
    if mixed := table.across_environments():
        tracks.append(_track(mixed, [_line(line, mixed, history, table, cells, compared) for line in mixed.lines]))
    return tracks


def move_of(verdict: Verdict) -> Move | None:
    """A first call that only follows the run has none of its own."""
    if verdict.follows_run:
        return None
    is_worse = (verdict.ratio or 1) > 1
    if verdict.state == "same":
        return Move("same", verdict.ratio)
    if verdict.state == "changed" and verdict.alternated:
        return Move("worse" if is_worse else "better", verdict.ratio)
    if verdict.state == "changed":
        return Move("maybe-worse" if is_worse else "maybe-better", verdict.ratio, "measured in separate runs")
    if verdict.suspect:
        return Move("maybe-worse" if is_worse else "maybe-better", verdict.ratio, verdict.reason)
    return Move("open", verdict.ratio, verdict.reason)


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
        captions=[one_line(axis.caption(case)) for case in cases],
        numbers=None if axis.question == "change" else [axis.position(case) for case in cases],
        lines=lines,
        usual_pairs={on or "": _usual_pair([one for one in lines if one.on == on]) for on in {one.on for one in lines}},
    )


def _usual_pair(lines: Sequence[Line]) -> tuple[int, int]:
    """The newest two values that share at least a tenth as many cases as the best pair, so not a single program."""
    shared = Counter(
        (one.at, other.at) for line in lines for one, other in zip(line.points, line.points[1:], strict=False)
    )
    broad = [pair for pair, count in shared.items() if 10 * count >= max(shared.values())]
    last = max(point.at for line in lines for point in line.points)
    return max(broad, key=lambda pair: pair[::-1], default=(max(last - 1, 0), last))


def _line(
    line: layout.Line,
    track: layout.Track,
    history: History,
    table: layout.Table,
    cells: Cells,
    compared: Mapping[CaseId, Sequence[CaseId]],
) -> Line:
    axis, first = track.axis, line[0]
    points = {case: Point(track.places[axis.label(case)], cells.index[case]) for case in line}
    if axis.question == "change":
        for stop in stops_on(line, axis, history, table, compared):
            point = points[stop.case]
            point.answer = stop.answer
            point.levels = {metric: _shortened(level) for metric, level in stop.levels.items()}
            point.moves = {
                points[baseline].at: {one.metric: move for one in verdicts if (move := move_of(one))}
                for baseline, verdicts in stop.verdicts.items()
            }
    else:
        timed = table.with_times(line)
        for case in timed:
            fair = axis.fair_line(table.launches[timed[0]][0], table.launches[case][0])
            points[case].fair = fair and rounded(fair)
    on = None if isinstance(axis, EnvironmentAxis) else first.environment
    return Line(title_of(axis.without(first)), group_of(first), on, list(points.values()))


def _shortened(level: Level) -> Level:
    steps, pairs, doubts, gaps, low, high = level
    return Level(rounded(steps), rounded(pairs), doubts, gaps, rounded(low), rounded(high))
