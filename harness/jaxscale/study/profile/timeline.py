"""What each rank did while it was profiled, coarsely enough to be stored with a finding and drawn."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from jaxscale.common.figures import rounded
from jaxscale.model.places import Span
from jaxscale.study.profile.ranks import RankProfile
from jaxscale.worker.probes.recording import Compilation
from jaxscale.worker.protocol import Sample

_SLICES = 40
_MOST_RANKS = 8


def timeline_of(ranks: Sequence[RankProfile], busiest: RankProfile | None) -> tuple[Span, ...]:
    """The first few ranks, and the one that the others wait for."""
    shown = [(number, rank) for number, rank in enumerate(ranks) if number < _MOST_RANKS or rank is busiest]
    return tuple(span for number, rank in shown for span in _spans(number, rank)) if len(ranks) > 1 else ()


def _spans(number: int, rank: RankProfile) -> Iterator[Span]:
    if not (stretches := rank.recording.stretches):
        return
    start, slice_s = stretches[0].start, (stretches[-1].end - stretches[0].start) / _SLICES
    seen = defaultdict[int, Counter[str]](Counter)
    for sample in rank.samples:
        if start <= sample.at < stretches[-1].end:
            seen[int((sample.at - start) / slice_s)][_doing(sample, rank.recording.compilations)] += 1
    # A slice without a sample goes to the one before it.
    alike = itertools.groupby(sorted(seen), key=lambda index: seen[index].most_common(1)[0][0])
    beginnings = [(next(slices), doing) for doing, slices in alike]
    for (first, doing), (last, _) in itertools.pairwise([*beginnings, (_SLICES, "")]):
        yield Span(number, rounded(first * slice_s, 3), rounded(last * slice_s, 3), doing)


def _doing(sample: Sample, compilations: Sequence[Compilation]) -> str:
    libraries = {sample.main, *sample.running}
    if any(one.start <= sample.at <= one.end for one in compilations):
        return "compiling"
    if sample.main == "mpi":
        return "MPI"
    if "blas" in libraries:
        return "BLAS"
    return "JAX" if libraries & {"jax", "jit", "accelerator"} else "Python"
