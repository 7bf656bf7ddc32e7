"""`captured-constant`: a jitted function closes over a large array, which is baked into the compiled program."""

import libcst as cst

from jaxscale.common.figures import size_in_bytes
from jaxscale.judge import thresholds
from jaxscale.study.edits.edit import Edit
from jaxscale.study.edits.jits import jit_of
from jaxscale.study.edits.source import PARTIAL, source_of
from jaxscale.study.explain.evidence import Evidence, Sign
from jaxscale.worker.probes.frames import Spot
from jaxscale.worker.watching.sightings import Program

_SURE_TO_COST = 10  # times the least size; a smaller one may be a small part of its program's compiling


def sign(evidence: Evidence) -> Sign | None:
    signs = [one for program in evidence.seen.programs if (one := _sign_in(evidence, program))]
    return max(signs, key=lambda one: one.share or 0.0, default=None)


def _sign_in(evidence: Evidence, program: Program) -> Sign | None:
    size = sum(one.bytes for one in program.constants)
    if size < thresholds.LARGE_CONSTANT_BYTES:
        return None
    largest = max(program.constants, key=lambda one: one.bytes)
    if not (spot := largest.used_at or program.definition):
        return None
    names = list(dict.fromkeys(one.variable for one in program.constants if one.variable))
    edit = _passed(program.definition, names) if program.definition and names else None
    compiling, of_memory = (
        evidence.share_of_compiling(program.function),
        size / (evidence.side.typical("memory") or size),
    )
    is_about_memory = evidence.finding.metric == "memory" if evidence.finding else not compiling
    return Sign(
        f"{program.function} closes over {largest.variable or 'an array'}, {largest.array}, so "
        f"{size_in_bytes(size)} is baked into its compiled program",
        evidence.place(spot, "constant"),
        share=of_memory if is_about_memory else compiling,
        sure_share=compiling if size >= _SURE_TO_COST * thresholds.LARGE_CONSTANT_BYTES else 0.0,
        advice=f"pass it to {program.function} as an argument",
        edits=(edit,) if edit else (),
        metric="memory" if is_about_memory else "first_call",
    )


def _passed(definition: Spot, names: list[str]) -> Edit | None:
    """The function gains keywords, and a `partial` outside its `jit` gives them, so that no caller changes."""
    source = source_of(definition.file)
    if not (function := source.function_at(definition.line)) or not (jit := jit_of(source, function)):
        return None
    own, added = function.params, [cst.Param(cst.Name(name)) for name in names]
    parameters = own.with_changes(kwonly_params=[*own.kwonly_params, *added])
    given, name = ", ".join(f"{one}=jax.device_put({one})" for one in names), function.name.value
    title = f"pass {' and '.join(names)} to {name} as an argument"
    if function not in source.ancestors(jit):
        wrapped = cst.parse_expression(f"partial({source.code(jit)}, {given})")
        return source.edited(title, function, {own: parameters, jit: wrapped}, "import jax", PARTIAL)
    made = (source.statement_of(one.node, beside=function) for each in names for one in source.bindings(each, function))
    last = max([function, *filter(None, made)], key=lambda one: source.lines(one).start)
    bound = source.statements(f"{name} = partial({name}, {given})")
    return source.edited(title, function, {own: parameters, last: [last, *bound]}, "import jax", PARTIAL)
