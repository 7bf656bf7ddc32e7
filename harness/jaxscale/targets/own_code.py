"""Tell a benchmark's own code, which is the same on every side of `--commits`, from the project that it measures."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from jaxscale.model.cases import Workload

_WORD = r"(bench(es|marks?|marking)?|tests?|testing|perf(ormance)?|asv)"
# Every word must say so, since a library may be called perf_model.
_ONLY_FOR_BENCHMARKS = re.compile(rf"_?{_WORD}([_.-]({_WORD}|suite))*")


def own_code_of(workloads: Sequence[Workload], root: Path) -> list[str]:
    """Files and folders, relative to `root`. A whole program outside a folder of benchmarks is the project itself."""
    paths = []
    for workload in (one for one in workloads if one.path.is_file()):
        path = workload.path.parent.resolve() / workload.path.name
        folders = [one for one in path.parents if root in one.parents]
        named = [one for one in folders if _ONLY_FOR_BENCHMARKS.fullmatch(one.name.lower())]
        if named or workload.driver != "program":
            paths.append(named[-1] if named else path)
        if workload.driver == "pytest":
            paths += conftests_of(path)
    return within(root, paths)


def conftests_of(file: Path) -> list[Path]:
    return [found for folder in file.parents if (found := folder / "conftest.py").is_file()]


def within(root: Path, paths: Iterable[Path]) -> list[str]:
    real = (path.parent.resolve() / path.name for path in paths)
    return sorted({str(path.relative_to(root)) for path in real if path.is_relative_to(root)})
