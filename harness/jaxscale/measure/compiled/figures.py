"""The figures of a program that was compiled and not run: XLA's own, and its collectives."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

from jaxscale.measure.compiled.hlo import COLLECTIVES, Instruction, Module
from jaxscale.measure.compiled.loops import trips_of
from jaxscale.model.cases import Case
from jaxscale.model.compiled import Collective, Compiled, Share
from jaxscale.targets.lines import file_name
from jaxscale.worker.probes.frames import Spot
from jaxscale.worker.protocol import Lowered


def figures_of(case: Case, lowered: Lowered) -> Compiled:
    module = Module("", "", lowered.hlo)
    steps = [one for one, _ in module.steps.values()]
    alike: dict[tuple[str, int, Spot | None], list[int | None]] = defaultdict(list)
    for one, times in collectives_in(module):
        alike[one.kind, one.bytes, module.spot(one)].append(times)
    collectives = [
        Collective(
            kind,
            size,
            None if None in times else sum(filter(None, times)),
            file_name(case, spot.file) if spot else None,
            spot.line if spot else None,
        )
        for (kind, size, spot), times in alike.items()
    ]
    return Compiled(
        flops=lowered.flops,
        device_memory=lowered.memory,
        temporaries=lowered.temporaries,
        scratch=max(map(_scratch_of, steps)),
        largest_buffer=0 if lowered.memory else max(one.bytes for one in steps if not one.shape.startswith("(")),
        collectives=tuple(sorted(collectives, key=lambda one: -one.bytes * (one.times or 1))),
        trips=tuple(sorted((trips_of(module, one) for one in steps if one.opcode == "while"), key=lambda n: n or 0)),
        custom_calls=sum(one.opcode == "custom-call" for one in steps),
        whole_bytes=lowered.whole_bytes,
        share=Share(*lowered.share) if lowered.share else None,
    )


def _scratch_of(instruction: Instruction) -> int:
    """A custom call returns it beside its result, as plain bytes."""
    found = re.search(r", u8\[(\d+)\]", instruction.shape) if instruction.opcode == "custom-call" else None
    return int(found[1]) if found else 0


def collectives_in(module: Module) -> Iterator[tuple[Instruction, int | None]]:
    """Each with the number of times that one call reaches it, if that is known. A branch counts as taken."""
    for one, around in module.steps.values():
        if one.kind in COLLECTIVES:
            trips = [trips_of(module, loop) for loop in around if loop.opcode == "while"]
            yield one, None if None in trips else math.prod(count or 0 for count in trips)
