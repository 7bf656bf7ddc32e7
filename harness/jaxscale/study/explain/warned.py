"""The warnings of the program and of XLA that bear on speed."""

import re

from jaxscale.common.privacy import scrub
from jaxscale.model.findings import NOT_WATCHED
from jaxscale.study.explain.evidence import Evidence
from jaxscale.targets.lines import file_name

_ABOUT_SPEED = re.compile(
    r"slow|faster|sequential|in parallel|performance|inefficien|recompil|donat|constants? (fold|were captured)"
    r"|fall(s|ing)? back|rematerializ",
    re.IGNORECASE,
)
_OF_XLA = re.compile(r"(Constant folding an instruction is taking[^\n:]*|Very slow compile|Involuntary full remat\w+)")
_MOST = 3
_LONGEST = 240


def warnings_on_speed(evidence: Evidence) -> tuple[str, ...]:
    """From the launches that have been made anyway."""
    side = evidence.side
    found = [NOT_WATCHED] if vars(side).get("sightings") == [] else []
    for spot, text in side.sightings[0].warnings if vars(side).get("sightings") else ():
        if _ABOUT_SPEED.search(text):
            found.append(f"{file_name(side.case, spot.file)}:{spot.line}: {text}" if spot else text)
    if "profile" in vars(side):
        found += (f"XLA: {text}" for text in _OF_XLA.findall(side.profile.output)[:1])
    return tuple(scrub(text if len(text) <= _LONGEST else f"{text[:_LONGEST]}...") for text in found[:_MOST])
