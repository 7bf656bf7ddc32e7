"""The figures of a program that was compiled and not run: XLA's own, and what its instructions show."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable

from jaxscale.common.figures import size_in_bytes
from jaxscale.common.privacy import digest, scrub
from jaxscale.judge import thresholds
from jaxscale.measure.compiled.collectives import collectives_in
from jaxscale.measure.compiled.flops import flops_of, uncounted_in
from jaxscale.measure.compiled.hlo import CONTAINERS, FREE, Instruction, Module
from jaxscale.measure.compiled.loops import trips_of
from jaxscale.measure.compiled.replication import replicated_in
from jaxscale.measure.compiled.unplanned import unplanned_of
from jaxscale.model.cases import Case
from jaxscale.model.compiled import Buffer, Collective, Compiled, MemoryParts, Share, Whole
from jaxscale.targets.lines import file_name
from jaxscale.worker.probes.frames import Spot
from jaxscale.worker.protocol import Lowered

_MOST_BUFFERS = 8
_SHARE_THAT_JAX_TAKES = 0.75
_ITS_VARIABLES = ("XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION")


def figures_of(case: Case, lowered: Lowered) -> Compiled:
    module = Module("", "", lowered.hlo)
    steps = [one for one, _ in module.steps.values()]
    memory, (limit, limit_source) = sum(lowered.memory) if lowered.memory else None, _limit_of(case, lowered)
    calls = [one for one in steps if one.opcode == "custom-call"]
    replicated = replicated_in(lowered, module, excuses_weights=not (memory and limit and memory > limit))
    is_the_atlas_on_the_cpu = case.workload.family and not case.workload.compiled_for  # whose history is kept in git
    return Compiled(
        flops=flops_of(module, lowered.flops) if lowered.flops or case.workload.compiled_for else None,
        device_memory=memory,
        temporaries=lowered.memory[2] if lowered.memory else 0,
        scratch=max(map(_scratch_of, steps)),
        largest_buffer=0 if memory else max(one.bytes for one in steps if not one.shape.startswith("(")),
        collectives=_collectives(case, module),
        trips=tuple(sorted((trips_of(module, one) for one in steps if one.opcode == "while"), key=lambda n: n or 0)),
        custom_calls=len(calls),
        uncounted=uncounted_in(module),
        whole_bytes=lowered.whole_bytes,
        share=Share(*lowered.share) if lowered.share else None,
        counts_trips=True,
        digest=digest([_essence_of(one) for each in module.computations.values() for one in each]),
        memory_parts=MemoryParts(*lowered.memory) if lowered.memory else None,
        unplanned=unplanned_of(case, module, lowered),
        limit=limit,
        limit_source=limit_source,
        buffers=() if is_the_atlas_on_the_cpu else _largest_buffers(case, module, lowered),
        library_calls=_largest(_buffer(case, module, one, _routine_of(one)) for one in calls),
        whole=tuple(Whole(scrub(one.what), *one[1:4], *_line(case, one.spot)) for one in replicated),
    )


def _limit_of(case: Case, lowered: Lowered) -> tuple[int | None, str]:
    if case.workload.memory_limit or not lowered.gpu:
        return case.workload.memory_limit, "--memory-limit" if case.workload.memory_limit else ""
    (memory, is_the_plugins), variables = lowered.gpu, os.environ | dict(case.setting.env)
    given = next(
        (variables[name] for name in _ITS_VARIABLES if re.fullmatch(r"\d?\.?\d+", variables.get(name, ""))), None
    )
    share = float(given or _SHARE_THAT_JAX_TAKES)
    source = "the CUDA plugin's figures" if is_the_plugins else "jaxscale's own figures"
    return int(share * memory), f"the {share:.0%} that JAX takes of {size_in_bytes(memory)}, by {source}"


def _collectives(case: Case, module: Module) -> tuple[Collective, ...]:
    alike: dict[tuple[str, int, Spot | None], list[int | None]] = defaultdict(list)
    for one, size, times in collectives_in(module):
        alike[one.kind, size, module.spot(one)].append(times)
    found = (
        Collective(kind, size, None if None in times else sum(filter(None, times)), *_line(case, spot))
        for (kind, size, spot), times in alike.items()
    )
    return tuple(sorted(found, key=lambda one: -one.bytes * (one.times or 1)))


def _largest_buffers(case: Case, module: Module, lowered: Lowered) -> tuple[Buffer, ...]:
    """A pair's start and end are one buffer, as is an update in place with what it updates."""
    made = (one for one, _ in module.steps.values() if one.opcode not in (*FREE, *CONTAINERS))
    made = (one for one in made if not one.opcode.endswith("-start") and one.bytes >= thresholds.LARGE_LEAF_BYTES)
    largest = sorted(made, key=lambda one: -one.bytes)[: 10 * _MOST_BUFFERS]
    arguments = (
        Buffer(
            scrub(one.path),
            f"{one.dtype}{list(one.shape)}",
            one.bytes // one.pieces,
            *_line(case, next(reversed(one.birth), None)),
        )
        for one in lowered.arguments
        if one.bytes // one.pieces >= thresholds.LARGE_LEAF_BYTES
    )
    return _largest([*(_buffer(case, module, one, one.primitive) for one in largest), *arguments])


def _largest(buffers: Iterable[Buffer]) -> tuple[Buffer, ...]:
    distinct = {(one.array, one.bytes, one.file, one.line): one for one in reversed(list(buffers))}
    return tuple(sorted(distinct.values(), key=lambda one: (-one.bytes, one.line or 0))[:_MOST_BUFFERS])


def _buffer(case: Case, module: Module, instruction: Instruction, what: str) -> Buffer:
    return Buffer(what, instruction.laid_out, instruction.bytes, *_line(case, module.spot(instruction)))


def _line(case: Case, spot: Spot | None) -> tuple[str | None, int | None]:
    return (file_name(case, spot.file), spot.line) if spot else (None, None)


def _routine_of(call: Instruction) -> str:
    return "".join(re.findall(r'custom_call_target="([^"]*)"', call.rest)[:1]).lstrip("_")


def _essence_of(instruction: Instruction) -> tuple[str, ...]:
    """Without names and lines, which change when the code around it does."""
    return (
        instruction.shape,
        instruction.opcode,
        instruction.rest.partition(")")[0] if instruction.opcode == "constant" else "",
    )


def _scratch_of(instruction: Instruction) -> int:
    """A custom call returns it beside its result, as plain bytes."""
    found = re.search(r", [us]8\[(\d+)\]", instruction.shape) if instruction.opcode == "custom-call" else None
    return int(found[1]) if found else 0
