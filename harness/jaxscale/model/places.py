"""Where in the user's code, and when on each rank, a finding lies.

Field names are the JSON that `--json` prints, so they stay.
"""

from msgspec import Struct


class Place(Struct, frozen=True):
    """A line of the user's own code, with its share of a change, or of the whole where there is only one side."""

    file: str
    line: int
    function: str
    op: str
    share: float = 1.0
    before_s: float | None = None
    after_s: float | None = None
    before_bytes: int | None = None
    after_bytes: int | None = None
    coarse: str | None = None  # why the line may only lead to the real place


class Span(Struct, frozen=True):
    """A time for which one rank mostly did one thing. Seconds count from the start of that rank's profile."""

    rank: int
    start_s: float
    end_s: float
    doing: str
