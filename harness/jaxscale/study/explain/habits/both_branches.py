"""`both-branches`: under `vmap`, a `cond` runs its costly side for every member of the batch."""

import libcst as cst

from jaxscale.study.edits.edit import Edit
from jaxscale.study.edits.source import called_name, source_of
from jaxscale.study.explain.evidence import Evidence, Sign
from jaxscale.study.profile.costs import COMPILED
from jaxscale.worker.probes.frames import Spot
from jaxscale.worker.watching.sightings import Branches

_ADVICE = "if few members take that side, run the cond under lax.map, or gather those members and run it for them alone"


def sign(evidence: Evidence) -> Sign | None:
    def share_of_a_side(lines: list[Spot]) -> float:
        return evidence.share_of(lambda cost: cost.part == COMPILED and cost.spot in lines)

    def share_of(branches: Branches) -> float:
        return max(map(share_of_a_side, branches.lines))

    if not (worst := max(evidence.seen.branches, key=share_of, default=None)):
        return None
    edit = _one_by_one(worst.spot)
    return Sign(
        "under vmap this cond becomes a select, so every member of the batch runs both branches",
        evidence.place(worst.spot, "cond"),
        share=share_of(worst),
        sure_share=share_of(worst),
        advice=_ADVICE,
        edits=(edit,) if edit else (),
    )


def _one_by_one(spot: Spot) -> Edit | None:
    source = source_of(spot.file)
    for call in source.around(spot.line, cst.Call):
        if (functions := {"cond": 2, "switch": 1}.get(called_name(call))) and not any(one.keyword for one in call.args):
            choice, *rest = (source.code(one.value) for one in call.args)
            inner = f"{source.code(call.func)}(choice, {', '.join(rest[:functions])}, *operands)"
            given = ", ".join([choice, *rest[functions:]])
            code = f"jax.custom_batching.sequential_vmap(\n    lambda choice, *operands: {inner}\n)({given})"
            (statement,) = source.statements(code)
            mapped = cst.ensure_type(cst.ensure_type(statement, cst.SimpleStatementLine).body[0], cst.Expr).value
            return source.edited("run the cond for one member at a time", call, {call: mapped}, "import jax")
    return None
