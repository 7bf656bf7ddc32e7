"""The part of the compiled code that differs between a finding's two sides, at its first place."""

import difflib
import re

from jaxscale.measure.compiled.hlo import FREE
from jaxscale.model.places import Place
from jaxscale.study.explain.evidence import Evidence, Side
from jaxscale.targets.lines import file_name

_MOST_LINES = 60


def hlo_difference(evidence: Evidence) -> str:
    if not evidence.finding or not evidence.finding.where or not evidence.baseline or evidence.failed:
        return ""
    before, after = (_instructions_at(evidence.finding.where[0], side) for side in (evidence.baseline, evidence.side))
    lines = list(difflib.unified_diff(before, after, "side-1", "side-2", lineterm=""))
    if after and not lines:
        lines = ["It is the same on both sides, so the change lies in how it is run:", *after]
    return "\n".join(lines[:_MOST_LINES] + ["..."] * (len(lines) > _MOST_LINES))


def _instructions_at(place: Place, side: Side) -> list[str]:
    """With those of its loop, if it is one. Names change between releases, so only shapes and operations are kept."""
    found = []
    for module in side.profile.modules:
        spots = {name: module.spot(one) for name, (one, _) in module.steps.items() if one.opcode not in FREE}
        here = {
            name
            for name, spot in spots.items()
            if spot and spot.line == place.line and file_name(side.case, spot.file) == place.file
        }
        for one, around in (module.steps[name] for name in spots):
            if one.name in here or any(outer.name in here for outer in around):
                fused = [
                    inner.opcode for inner in module.inside(one) if inner.opcode not in FREE and one.opcode == "fusion"
                ]
                shape = re.sub(r"\{[\d,]*\}|/\*.*?\*/", "", one.shape)
                found.append(f"{shape[:80]} {one.opcode}" + (f"({', '.join(dict.fromkeys(fused))})" if fused else ""))
    return sorted(found)
