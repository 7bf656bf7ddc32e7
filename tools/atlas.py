"""The figures of docs/sharding.md: python -m tools.atlas [PART ...]. `cpu_time` needs an idle machine."""

import itertools
from collections import defaultdict

import jaxscale
from jaxscale.investigate.history.archive import archives_of
from jaxscale.investigate.history.table import Table
from jaxscale.judge.compiled import sharding_of
from jaxscale.judge.summary import summarise
from jaxscale.model.launches import COMPILER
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
    archive = archives_of(read_runs(ROOT / "results"))[COMPILER.name]
    stored, verdicts = Table(archive.series), defaultdict[str, dict[str, str]](dict)
    for one in sorted(stored.scaling(), key=lambda one: one.other.devices):
        summary, known = summarise(archive.series[one.other]), verdicts[one.other.workload]
        if known.get(one.other.environment) != "wrong-result":
            sharding = summary.traffic is not None and sharding_of(archive.verdicts(one), summary.traffic)
            known[one.other.environment] = sharding or summary.outcome
    for subject in built_in_subjects("atlas"):
        stretches = itertools.groupby(stored.environments, key=verdicts[subject.workload.name].__getitem__)
        history = "; ".join(f"{verdict} from {next(releases)}" for verdict, releases in stretches)
        print(f"| `{subject.workload.entry}` | {history} |")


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
