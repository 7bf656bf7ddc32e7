"""What the page is given. Every verdict in it is already made, so the page's script only looks up and draws."""

from typing import Literal

from msgspec import Struct

from jaxscale.ledger.ledger import Fate
from jaxscale.ledger.stories import Status
from jaxscale.model.cases import Metric
from jaxscale.model.comparisons import Question
from jaxscale.model.compiled import MemoryParts
from jaxscale.model.launches import Failure, Outcome
from jaxscale.model.places import Place, Span

Details = list[tuple[str, str]]  # labelled lines
MoveState = Literal["worse", "better", "same", "maybe-worse", "maybe-better", "no-step", "open"]
Tone = Literal["good", "care", "bad", "unknown"]


class Row(Struct):
    """A case in any environment. Its key is in the addresses that readers share."""

    key: str
    title: str
    group: str


class Cell(Struct, omit_defaults=True):
    """One row in one environment, with the value of each launch. Rows, cells and stories are named by their index."""

    row: int
    on: str
    outcome: Outcome
    launches: int
    values: dict[Metric, list[float]]
    figures: dict[Metric, float]  # their medians
    failures: int = 0
    failure: Failure | None = None
    stories: list[int] = []
    joint: str | None = None  # the other hardware that it was measured on
    own: bool = False


class Move(Struct, frozen=True, array_like=True, omit_defaults=True):
    """A verdict on one metric between two cells."""

    metric: Metric
    state: MoveState
    figures: tuple[float, float] | None = None  # of its ratio, unless they are the cells' own
    reason: str | None = None


class Crossing(Struct, frozen=True, array_like=True):
    """What going from one value to another does to one line."""

    fate: Fate
    is_carried: bool
    moves: tuple[Move, ...]


class Upgrade(Struct, array_like=True):
    """The answer for going from one value of a track to another."""

    tone: Tone
    answer: str
    tally: str
    reasons: list[tuple[int, int]]  # stories, the largest first, each with the cell that shows it between these two
    decisive: list[int]  # the first of the lines that make the answer
    command: str  # looks into the first of those
    crossings: dict[int, int]  # for the index of each line that has both values, that of its crossing


class Point(Struct, omit_defaults=True):
    """A cell on a line."""

    at: int  # the index of its value in the track
    cell: int
    fair: float | None = None  # the time that would be fair, over that of the line's first timed point
    step: tuple[Move, ...] = ()  # what has changed, or may have, since the last point with times


class Line(Struct):
    title: str
    group: str
    on: str | None  # its environment, unless the track is of environments
    points: list[Point]


class Track(Struct):
    name: str
    question: Question
    is_a_history: bool
    values: list[str]
    captions: list[str]
    numbers: list[float] | None  # of the values, if they are counts or sizes
    lines: list[Line]
    usual_pairs: dict[str, tuple[int, int]]  # by the environment of its lines, which is empty if they have none
    upgrades: dict[str, Upgrade] = {}  # by that environment and the indices of two values, joined by spaces
    crossings: list[Crossing] = []  # each once, since most pairs share theirs
    answer: tuple[Tone, str] | None = None  # along a count or a size


class Explanation(Struct, omit_defaults=True):
    """What `explain` or `bisect` learnt about one finding."""

    sentence: str
    details: Details
    places: tuple[Place, ...] = ()
    timeline: tuple[Span, ...] = ()
    patches: list[tuple[str, str]] = []  # each diff under its before and after


class Diagnosed(Struct):
    """What `explain` learnt about a case that has no finding."""

    cell: int
    explanation: Explanation


class Member(Struct, omit_defaults=True):
    """One finding of a story."""

    cell: int
    row: int
    metric: Metric | None
    sentence: str
    size: float | None  # how many times larger or smaller
    mended: str | None = None
    gist: Details = []  # of this very case
    command: str | None = None  # unless it is the story's


class Story(Struct, omit_defaults=True):
    """One event, with every finding that shows it. The first member leads."""

    id: str
    kind: str
    title: str
    status: Status
    confirmed: bool
    track: str
    when: str
    command: str
    members: list[Member]
    mended: str | None = None
    gist: Details = []  # the package, line, cause and cure, which go wherever it is mentioned
    explanations: list[Explanation] = []


class RankAnswer(Struct):
    """How many ranks one workload can use."""

    workload: str
    answer: str
    is_fine: bool
    cell: int
    story: int | None  # of its trouble on several ranks, on this release or any other


class Machine(Struct):
    name: str
    title: str
    measured: str  # the dates
    own: Literal["all", "some", "none"]
    titles: dict[str, str]  # of the environments, in order
    packages: dict[str, dict[str, str]]
    rows: list[Row]
    cells: list[Cell]
    tracks: list[Track]  # the first is the one to open on
    stories: list[Story]
    ranks: dict[str, list[RankAnswer]]  # by environment
    diagnoses: list[Diagnosed]  # the newest first
    project: str | None  # its name, unless the results are of jaxscale's own suite
    asked: str | None  # the track along which the newest run compared


class Plan(Struct, omit_defaults=True):
    """What the compiler plans for each of so many devices."""

    devices: int
    values: dict[Metric, float]
    note: str = ""  # its collectives, or how it fails
    parts: MemoryParts | None = None
    limit: int | None = None


class Stretch(Struct):
    at: list[int]  # the indices of its environments
    state: str
    plans: list[Plan]


class About(Struct):
    code: str
    sharded: str
    rewrite: str | None = None  # the workload that measures it
    rewrite_code: str | None = None


class Primitive(Struct):
    """One case under one compiler."""

    key: str
    title: str
    subject: str  # the title without the compiler
    compiler: str
    about: About | None
    command: str
    stretches: list[Stretch]
    explanations: list[Explanation]
    own: bool


class Atlas(Struct):
    environments: list[str]
    primitives: list[Primitive]


class Page(Struct):
    machines: list[Machine]  # the longest history first
    atlas: Atlas
    method: list[str]
