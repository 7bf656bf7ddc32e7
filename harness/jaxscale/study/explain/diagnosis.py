"""Name the causes that fit one case's evidence, and try their remedies."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from jaxscale.common.figures import rounded
from jaxscale.judge.cures import helps
from jaxscale.judge.thresholds import MAIN_PLACE_SHARE
from jaxscale.model.findings import Cause, Diagnosis
from jaxscale.model.places import Place
from jaxscale.study.explain import remedies
from jaxscale.study.explain.causes import SUSPECTS, Suspect
from jaxscale.study.explain.evidence import Evidence, Sign
from jaxscale.study.explain.remedies import Remedy
from jaxscale.study.explain.trial import Trial
from jaxscale.study.study import Study


def diagnose(evidence: Evidence, own: Sequence[Remedy], study: Study, scratch: Path) -> Diagnosis:
    """`own` are the user's remedies."""
    is_a_plan = evidence.side.case.workload.is_compile_only
    asked = [one for one in SUSPECTS if one.of_failures == evidence.failed or evidence.timed_out]
    if evidence.is_about_the_answer:
        asked = []
    elif is_a_plan:
        asked = [one for one in asked if one.is_in_the_plan]
    elif evidence.timed_out and SUSPECTS[0].fits(evidence):
        asked = [SUSPECTS[0]]
    signs = {one: Sign(sign) if isinstance(sign, str) else sign for one in asked if (sign := one.fits(evidence))}
    ruled_out = [one.name for one in asked if one not in signs and one.could_show(evidence)]
    offered: dict[Remedy, Suspect | None] = {}
    for suspect in signs:
        offered = dict.fromkeys(suspect.remedies(evidence, scratch), suspect) | offered
    if tries_switches := _may_lie_in_jax(evidence, list(signs)):
        offered = dict.fromkeys(remedies.switches(evidence)) | offered
    offered = dict.fromkeys(own) | offered
    outcomes = Trial(evidence, study).run(list(offered))
    worked = sorted(
        (remedy for remedy in offered if outcomes[remedy].works),
        key=lambda remedy: outcomes[remedy].cure.ratio or outcomes[remedy].cure.after_s or 0,
    )
    confirmed = {offered[remedy] for remedy in worked}
    if evidence.finding:  # a cure leaves nothing of it for a look-alike to explain
        cleared = [one for one in signs if any(cured and cured.name == one.mimicked_by for cured in confirmed)]
    else:  # only here, since a finding can have two causes, of which neither cure helps alone
        helped = {offered[remedy] for remedy in offered if helps(outcomes[remedy].cure.ratio)}
        cleared = [one for one in signs if one.removed_by_remedies and one not in helped]
    for suspect in cleared:
        del signs[suspect]
        ruled_out.append(suspect.name)
    confirmed |= {one for one in signs if one.is_seen or (is_a_plan and _lies_at_a_main_place(signs[one], evidence))}
    causes = [Cause(one.name, sign.words, one in confirmed, sign.place) for one, sign in signs.items()]
    if switch := _switch_cause(
        evidence, [one for one in worked if one.is_a_switch or (one.option and not offered[one])]
    ):
        causes.append(switch)
    elif tries_switches and _is_between_environments(evidence):
        ruled_out.append("changed-default")
    causes.sort(key=lambda cause: (cause.name == "core-sharing", not cause.confirmed))
    tried = tuple(cure for works, cure in outcomes.values() if not works)
    cures = tuple(outcomes[remedy].cure for remedy in worked)
    where, parts = _with_the_causes_places(evidence, causes), {} if evidence.finding or is_a_plan else _parts(evidence)
    return Diagnosis(evidence.side.case.id, tuple(causes), cures, tried, tuple(ruled_out), where, parts=parts)


def _lies_at_a_main_place(sign: Sign, evidence: Evidence) -> bool:
    main = [(place.file, place.line) for place in evidence.where if place.share >= MAIN_PLACE_SHARE]
    return bool(evidence.finding and sign.place and (sign.place.file, sign.place.line) in main)


def _is_between_environments(evidence: Evidence) -> bool:
    return bool(
        evidence.baseline and evidence.baseline.case.environment.python != evidence.side.case.environment.python
    )


def _may_lie_in_jax(evidence: Evidence, fitting: Sequence[Suspect]) -> bool:
    """Whether JAX's own switches are worth their launches. Where only the user's code differs, none closes the gap."""
    finding, comparison = evidence.finding, evidence.comparison
    if not finding or finding.package not in (None, "jax") or any(one.needs_a_rewrite for one in fitting):
        return False
    if _is_between_environments(evidence) or evidence.side.case.workload.is_compile_only:
        return True
    return not fitting and (evidence.failed or comparison is None or comparison.axis.question != "change")


def _with_the_causes_places(evidence: Evidence, causes: Sequence[Cause]) -> tuple[Place, ...]:
    """A leak's line leads, since time says nothing of it. A copy stands for its loop if that was not split.

    Any other that the profile missed comes last.
    """
    places = list(evidence.where)
    for cause in causes:
        if cause.where and cause.name == "leak" and not evidence.finding:
            places.insert(0, cause.where)
        elif cause.where and cause.name == "copy-in-loop" and places[0].op == "while" and places[0].coarse:
            figures = {"share": places[0].share, "before_s": places[0].before_s, "after_s": places[0].after_s}
            places[0] = replace(cause.where, **figures)
        elif cause.where and not any((one.file, one.line) == (cause.where.file, cause.where.line) for one in places):
            places.append(replace(cause.where, share=0.0) if places else cause.where)
    return tuple(places)


def _parts(evidence: Evidence) -> dict[str, float]:
    parts = defaultdict[str, float](float)
    for cost in evidence.side.profile.costs_of(None):
        parts[cost.part] += cost.amount
    if evidence.side.case.id.is_program and parts:
        parts["starting and ending Python"] = max(evidence.side.typical("wall_s") - sum(parts.values()), 0.0)
    return {name: rounded(parts[name]) for name in sorted(parts, key=lambda name: -parts[name])}


def _switch_cause(evidence: Evidence, worked: list[Remedy]) -> Cause | None:
    """The cause that a working switch shows. Every release changes defaults, so only one that cures is named."""
    changed = remedies.reverted_defaults(evidence)
    for remedy in worked:
        if remedy.option in changed and evidence.baseline:
            before, after = evidence.baseline.case.environment.label, evidence.side.case.environment.label
            return Cause(
                "changed-default", f"the default of {remedy.option} changed between {before} and {after}", True
            )
    if worked and evidence.finding:
        return Cause("compiler-setting", f"it lies in the part of JAX that {worked[0].option} switches", True)
    return None
