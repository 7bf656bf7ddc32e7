"""`host-sync`: a loop fetches a value, or waits for one, in every step."""

import libcst as cst
import libcst.matchers as m

from jaxscale.judge import thresholds
from jaxscale.study.edits.edit import Edit
from jaxscale.study.edits.loops import APPEND, WAIT, appended
from jaxscale.study.edits.source import called_name, source_of
from jaxscale.study.explain.evidence import Evidence, Sign
from jaxscale.study.explain.habits.stacks import loops_of, per_call, with_its_loop_compiled
from jaxscale.study.profile.costs import PYTHON, Cost
from jaxscale.worker.probes.frames import Spot

_ADVICE = "keep the values on the device and fetch them after the loop, or only now and then"
_ADVICE_FOR_A_TEST = "let lax.while_loop or lax.cond make that choice, or test only every so many steps"


def sign(evidence: Evidence) -> Sign | None:
    seen = evidence.seen
    syncs = [one for one in seen.syncs if one.times >= thresholds.HABIT_LEAST_REPEATS * seen.calls]
    if not syncs:
        return None

    def is_waiting(cost: Cost) -> bool:
        return cost.part == PYTHON

    worst = max(syncs, key=lambda one: evidence.share_of(is_waiting, at=one.stack[0]))
    spot, source = worst.stack[0], source_of(worst.stack[0].file)
    tests = [*(one.test for one in source.all(cst.If)), *(one.test for one in source.all(cst.While))]
    # The rest of a wait is the work itself, which a rerun must tell apart.
    most_s = worst.times / seen.calls * thresholds.DISPATCH_S[0] if seen.is_counted_in_full else None
    is_also_eager = any(one.is_eager and one.stack[:1] == (spot,) for one in seen.dispatches)
    return Sign(
        f"a loop {'fetches a value' if worst.fetches else 'waits for the device'} {per_call(evidence, worst.times)} "
        "times, so that Python and the device take turns",
        evidence.place(spot, "fetch" if worst.fetches else "wait"),
        share=evidence.share_of(is_waiting, at=spot),
        sure_share=0.0 if is_also_eager else evidence.share_of(is_waiting, at=spot, most_s=most_s),
        advice=_ADVICE_FOR_A_TEST if any(spot.line in source.lines(one) for one in tests) else _ADVICE,
        edits=tuple(filter(None, (_put_off(spot), with_its_loop_compiled(evidence, worst.stack)))),
    )


def _put_off(spot: Spot) -> Edit | None:
    source = source_of(spot.file)
    loop = next((one for _, one in loops_of([spot]) if isinstance(one, cst.For | cst.While)), None)
    statement = next(iter(source.around(spot.line, cst.SimpleStatementLine)), None)
    if loop is None or statement is None:
        return None
    if m.matches(statement, WAIT):
        moved = statement.with_changes(leading_lines=[])
        return source.edited("wait once, after the loop", statement, {statement: [], loop: [loop, moved]})
    if m.matches(statement, APPEND):
        name, value, is_a_number = appended(source, statement)
        fetched = f"[value.item() for value in jax.device_get({name})]" if is_a_number else f"jax.device_get({name})"
        call = cst.ensure_type(m.findall(statement, m.Call())[0], cst.Call)
        if value != source.code(call.args[0].value):
            after = source.statements(f"{name}[:] = {fetched}")
            changes = {
                call.args[0].value: cst.parse_expression(f"({value})" if "\n" in value else value),
                loop: [loop, *after],
            }
            return source.edited(f"fetch {name} once, after the loop", statement, changes, "import jax")
    for call in source.around(spot.line, cst.Call):
        if called_name(call) == "block_until_ready" and isinstance(call.func, cst.Attribute):
            waited_for = call.args[0].value if call.args else call.func.value
            return source.edited("do not wait in every step", statement, {call: waited_for})
    return None
