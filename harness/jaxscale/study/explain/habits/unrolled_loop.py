"""`unrolled-loop`: a Python loop is traced into a long program, which is slow to compile."""

from collections import defaultdict

import libcst as cst

from jaxscale.judge import thresholds
from jaxscale.study.edits.loops import compiled_loop
from jaxscale.study.edits.source import source_of
from jaxscale.study.explain.evidence import Evidence, Sign
from jaxscale.study.explain.habits.stacks import loops_of
from jaxscale.worker.probes.frames import Spot
from jaxscale.worker.watching.sightings import Program, Traced

_ADVICE = "write it as lax.scan or lax.fori_loop, over stacked arrays, or as a vmap if its steps are independent"


def sign(evidence: Evidence) -> Sign | None:
    signs = [one for program in evidence.seen.programs if (one := _sign_in(evidence, program))]
    return max(signs, key=lambda one: one.share or 0.0, default=None)


def _sign_in(evidence: Evidence, program: Program) -> Sign | None:
    if not (compiling := evidence.share_of_compiling(program.function)):
        return None
    loops: dict[tuple[Spot, cst.CSTNode], list[Traced]] = defaultdict(list)
    for traced in (one for one in program.traced if one.repeats >= thresholds.HABIT_LEAST_REPEATS):
        for loop in loops_of(traced.stack)[::-1]:
            loops[loop].append(traced)
    if not loops:
        return None
    sizes = {loop: sum(one.equations for one in each) for loop, each in loops.items()}
    ranked = sorted(loops, key=lambda loop: -sizes[loop])
    share = compiling * sizes[ranked[0]] / sum(one.equations for one in program.traced)
    edits = (compiled_loop(source_of(spot.file), loop) for spot, loop in ranked[:2])
    return Sign(
        f"a Python loop is traced step by step into {sizes[ranked[0]]:,} operations of {program.function}, "
        "which all have to be compiled",
        evidence.place(ranked[0][0], "compiling"),
        share=share,
        sure_share=share,
        advice=_ADVICE,
        edits=tuple(filter(None, edits)),
        metric="first_call",
    )
