"""A benchmarks folder as asv sees it, and the cases behind each of its numbers."""

import contextlib
import inspect
import io
import itertools
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from asv.runner import BenchmarkResult
from asv_runner.discovery import list_benchmarks

from jaxscale.common.errors import UsageError
from jaxscale.model.cases import CaseId
from jaxscale.model.launches import Launch
from jaxscale.targets.family import Family, Point
from jaxscale.targets.suite import families_in

Benchmark = dict[str, Any]


class _Asked(dict[Point, Sequence[Launch]]):
    """Notes the points that a benchmark looks up."""

    def get(self, key: Point, default: Any = None, /) -> Any:
        return self.setdefault(key, ())


class Suite:
    def __init__(self, folder: Path) -> None:
        self.families = families_in(folder)
        listing = io.StringIO()
        with contextlib.redirect_stdout(io.StringIO()):
            list_benchmarks(str(folder.absolute()), listing)
        self.benchmarks: list[Benchmark] = []
        for benchmark in json.loads(listing.getvalue()):
            owner, _, method = benchmark["name"].rpartition(".")
            if owner in self.families:
                self.benchmarks.append(benchmark)
            elif not hasattr(Family, method):
                raise UsageError(
                    f"{benchmark['name']} is an ordinary asv benchmark, which would not run in the release's "
                    "environment; move it to a workload file and list that in a Family"
                )

    def family_of(self, benchmark: Benchmark) -> type[Family]:
        return self.families[benchmark["name"].rpartition(".")[0]]

    def points_behind(self, benchmark: Benchmark, selected: Iterable[int]) -> set[Point]:
        asked, arguments = _Asked(), self._arguments(benchmark)
        for index in selected:
            self._method(benchmark, asked)(*arguments[index])
        return set(asked)

    def result(self, benchmark: Benchmark, launches: Mapping[CaseId, Sequence[Launch]]) -> Any:
        family = self.family_of(benchmark)
        by_point = {point: found for case, found in launches.items() if (point := family._point(case))}
        method = self._method(benchmark, by_point)
        values = [method(*arguments) for arguments in self._arguments(benchmark)]
        sampled = [value if isinstance(value, dict) else {} for value in values]
        return BenchmarkResult(
            result=[True if isinstance(value, dict) else value for value in values],
            samples=[value.get("samples") for value in sampled],
            number=[value.get("number") for value in sampled],
            errcode=0,  # a failure is a result here; any other code makes `asv continuous` drop its table
            stderr="",
            profile=None,
        )

    def _method(self, benchmark: Benchmark, launches: Mapping[Point, Sequence[Launch]]) -> Any:
        return getattr(self.family_of(benchmark)(launches), benchmark["name"].rpartition(".")[2])

    def _arguments(self, benchmark: Benchmark) -> list[Point]:
        family = self.family_of(benchmark)
        method = inspect.getattr_static(family, benchmark["name"].rpartition(".")[2])
        return list(itertools.product(*getattr(method, "params", vars(family)["params"])))


def is_empty(result: Any) -> bool:
    return all(isinstance(value, float) and math.isnan(value) for value in result.result)
