"""Check the atlas: python -m tools.atlas [PART ...]. `cpu_time` needs an idle machine."""

import itertools

import jaxscale
from jaxscale.ledger.archive import archives_of
from jaxscale.ledger.plans import sharding_histories
from jaxscale.store.runs import read_runs
from jaxscale.targets.suite import built_in_subjects

from tools.workbench import ROOT, run_parts

_CHECKED = [
    "elementwise", "softmax", "matmul", "einsum", "attention", "convolution", "sort_each_row", "fft", "inv",
    "segment_sum", "fft2", "fft2_shard_map", "top_k", "top_k_shard_map", "top_k_across_shards", "sort_across_shards",
    "pure_callback", "map_over_sharded_rows", "random_permutation", "attention_over_a_sequence",
]  # fmt: skip


def table() -> None:
    """Each operation's verdict at 256 devices, from the release on which it begins, out of the stored results."""
    compilers = [each for source, each in archives_of(read_runs(ROOT / "results")).items() if source.is_a_compiler]
    for row, stretches in (item for each in compilers for item in sharding_histories(each.series).items()):
        alike = itertools.groupby(stretches, key=lambda one: one.state)
        print(f"| `{row.label}` | {'; '.join(f'{state} from {next(each).environments[0]}' for state, each in alike)} |")


def cpu_time() -> None:
    """Whether the verdict at 8 devices agrees with the CPU time of a real call there, over that on one device."""
    files = {one.workload.entry: one.workload.path for one in built_in_subjects("atlas")}
    for name in _CHECKED:
        planned = jaxscale.run(f"atlas.{name}", devices=[1, 8]).cases[1].sharding
        real = jaxscale.run(
            f"{files[name]}:{name}", jax="latest", devices=[1, 8], vary={"real": [True]}, metric="memory"
        )
        one, eight = (case.cpu_s or 0.0 for case in real.cases)
        print(f"{name}: {planned}; {one * 1e3:.2f} ms, {eight / one:.1f}x at 8 devices", flush=True)


if __name__ == "__main__":
    run_parts({part.__name__: part for part in (table, cpu_time)})
