"""`changed-default`, where it is that of a parameter which the user's own line leaves out."""

from collections import defaultdict

import libcst as cst

from jaxscale.study.edits.edit import Edit, together
from jaxscale.study.edits.source import called_name, keywords_of, source_of, with_keyword
from jaxscale.study.explain.evidence import Evidence, Sign
from jaxscale.worker.watching.sightings import Choice

_MOST_TRIED = 3


def signs(evidence: Evidence) -> list[Sign]:
    """One for each parameter, the nearest to the fault first. It is named only if its old value is a cure."""
    side, baseline = evidence.side, evidence.healthy
    if not baseline or not side.choices:
        return []
    old = {one[:-1]: one for one in baseline.choices}
    changed = [(old[one[:-1]], one) for one in side.choices if old.get(one[:-1], one).value != one.value]
    at_fault = {place.line for place in evidence.where[:1]}
    changed.sort(key=lambda pair: min((abs(pair[1].spot.line - line) for line in at_fault), default=0))
    by_parameter = defaultdict(list)
    for before, now in changed:
        if edit := _with_the_old_value(before):
            by_parameter[now.parameter].append((edit, before, now))
    found = []
    for each in list(by_parameter.values())[:_MOST_TRIED]:
        (_, before, now), edits = each[0], [edit for edit, *_ in each]
        versions = [dict(one.case.environment.packages).get(now.package.replace("_", "-")) for one in (baseline, side)]
        words = (
            f"the default of {now.parameter} changed from {before.value} to {now.value} in {now.package} "
            f"{versions[1]}; pass the old value, or pin {now.package}=={versions[0]}"
        )
        tried = (*edits[:_MOST_TRIED], together(edits)[0])
        found.append(Sign(words, evidence.place(now.spot, now.function), sure_share=0.0, edits=tried))
    return found


def _with_the_old_value(choice: Choice) -> Edit | None:
    source = source_of(choice.spot.file)
    for call in source.around(choice.spot.line, cst.Call):
        if called_name(call) == choice.function and choice.parameter not in keywords_of(call):
            imports = [f"import {choice.package}"] if f"{choice.package}." in choice.value else []
            changes = {call: with_keyword(call, choice.parameter, choice.value)}
            return source.edited(
                f"pass {choice.parameter}={choice.value} to {choice.function}", call, changes, *imports
            )
    return None
