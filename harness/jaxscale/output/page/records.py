"""What the page is given. Every judgement in it is already made and worded, so the page's script only draws."""

from msgspec import Struct

from jaxscale.model.cases import Metric
from jaxscale.model.launches import Failure, Hardware, Outcome

Mark = tuple[str, str]  # a style, and the text to show in it


class Cell(Struct, omit_defaults=True):
    """One row in one environment, with the value of each launch."""

    outcome: Outcome
    launches: int
    failures: int = 0
    run: list[float] = []
    first_call: list[float] = []
    memory: list[int] = []
    fair: dict[str, float] = {}  # by count: the time that the cores explain, over that of the smallest count
    steps: dict[Metric, tuple[str, str, str]] = {}  # against the release before: a style, a text and a sentence
    failure: Failure | None = None


class Row(Struct):
    key: str
    title: str
    group: str
    counts: dict[str, int]
    lines: dict[str, list[str]]  # by count: the keys of the rows that differ in nothing else
    cells: dict[str, Cell]


class Story(Struct, omit_defaults=True):
    """A finding, as the page tells it. Those with the same `group` are folded together."""

    kind: str
    title: str
    sentence: str
    command: str
    section: str
    group: str
    row: str
    on: str
    confirmed: bool
    details: list[tuple[str, str]] = []
    mended: str | None = None


class Upgrade(Struct):
    """The answer to "can I upgrade?" for two environments, and each row's verdicts behind it."""

    answer: str
    tally: str
    marks: list[tuple[str, dict[Metric, Mark]]]  # by the row's key, worst first


class RankAnswer(Struct):
    """Workloads with the same answer to "how many ranks?", each with the key of the row that shows it."""

    answer: str
    workloads: list[tuple[str, str | None]]


class Machine(Struct):
    name: str
    hardware: Hardware
    environments: list[str]
    titles: dict[str, str]
    packages: dict[str, dict[str, str]]
    rows: list[Row]
    findings: list[Story]
    upgrades: dict[str, dict[str, Upgrade]]
    newest_pair: tuple[str, str]
    ranks: dict[str, list[RankAnswer]]
    newer_elsewhere: str | None = None  # the machine that has a newer release than any here


class Page(Struct):
    machines: list[Machine]
    method: list[str]
