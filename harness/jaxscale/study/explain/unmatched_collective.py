"""`unmatched-collective`: some ranks make a call that needs them all, and the hang shows somewhere later."""

import difflib
from collections.abc import Sequence

import libcst as cst

from jaxscale.common.figures import named_ranks
from jaxscale.study.edits.source import source_of
from jaxscale.study.explain.evidence import Evidence, Sign
from jaxscale.worker.watching.sightings import Meeting

_ADVICE = "let every rank make that call, and keep only what is done with its result under the condition"


def sign(evidence: Evidence) -> Sign | None:
    if evidence.side.case.ranks == 1 or len(ranks := evidence.side.sightings) < evidence.side.case.ranks:
        return None
    keys = [[_key(one) for one in rank.meetings] for rank in ranks]
    odd = next((number for number, own in enumerate(keys) if own != keys[0]), None)
    if odd is None:
        return None
    start = next((at for at, pair in enumerate(zip(keys[0], keys[odd], strict=False)) if pair[0] != pair[1]), None)
    start = min(len(keys[0]), len(keys[odd])) if start is None else start
    # If one rank's next calls come later on the other, what that one did first is the extra call.
    tag = difflib.SequenceMatcher(None, keys[0][start:], keys[odd][start:], autojunk=False).get_opcodes()[0][0]
    suspects = {"delete": [0], "insert": [odd]}.get(tag, [0, odd])
    rank = max(suspects, key=lambda number: _conditions_around(ranks[number].meetings[start]))
    extra = ranks[rank].meetings[start]
    if not _conditions_around(extra):
        return None  # every rank would come to it, so the others are held up by something else
    alike = [number for number, own in enumerate(keys) if own[start : start + 1] == [_key(extra)]]
    what = f"MPI's {extra.what}" if extra.is_of_mpi else f"{extra.what}, on an array that spans the ranks"
    spot = next(one for one in extra.stack if _conditions_around(extra._replace(stack=(one,))))
    return Sign(f"only {named_ranks(alike)} ran {what}", evidence.place(spot, extra.what), advice=_ADVICE)


def _key(meeting: Meeting) -> object:
    """The two sides of an `if` may each have their own line for one call of MPI's."""
    return meeting.what if meeting.is_of_mpi else (meeting.what, meeting.stack)


def _conditions_around(meeting: Meeting) -> tuple[int, ...]:
    """How many branches and how many loops, or nothing."""

    def count(kinds: Sequence[type[cst.CSTNode]]) -> int:
        return sum(len(source_of(spot.file).around(spot.line, kind)) for spot in meeting.stack for kind in kinds)

    counts = count([cst.If, cst.IfExp, cst.ExceptHandler]), count([cst.For, cst.While, cst.ListComp])
    return counts if any(counts) else ()
