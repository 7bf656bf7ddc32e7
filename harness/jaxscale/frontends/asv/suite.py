"""A benchmarks folder as asv sees it, and the cases behind each of its numbers."""

import contextlib
import inspect
import io
import itertools
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args

from asv.benchmarks import Benchmarks
from asv.runner import BenchmarkResult
from asv_runner._aux import update_sys_path
from asv_runner.discovery import list_benchmarks

from jaxscale.common.errors import UsageError
from jaxscale.common.progress import warn
from jaxscale.frontends.asv.ordinary import Ordinary
from jaxscale.model.cases import CaseId, Metric
from jaxscale.model.launches import Launch
from jaxscale.targets.family import Family, Point
from jaxscale.targets.runners import holds_a_family
from jaxscale.targets.subjects import Subject
from jaxscale.targets.suite import families_in

Benchmark = dict[str, Any]


class _Asked(dict[Point, Sequence[Launch]]):
    """Notes the points that a benchmark looks up."""

    def get(self, key: Point, default: Any = None, /) -> Any:
        return self.setdefault(key, ())


class Selection(NamedTuple):
    """What lies behind the benchmarks that `-b` selects."""

    points: dict[type[Family], set[Point]]
    metrics: tuple[Metric, ...]

    @property
    def subjects(self) -> list[Subject]:
        labels = {family: {point[0] for point in points} for family, points in self.points.items()}
        return [one for family in labels for label, one in family._subjects.items() if label in labels[family]]

    def holds(self, case: CaseId) -> bool:
        return any(family._point(case) in points for family, points in self.points.items())


class Suite:
    """The families of a benchmarks folder, and asv's description of each of their benchmarks."""

    def __init__(self, folder: Path, ordinary: Sequence[Ordinary] = ()) -> None:
        # Ordinary benchmarks and their helpers may import JAX, so beside them only the files of families are loaded.
        only = _modules_with_families(folder) if ordinary else None
        self.families = families_in(folder, only) if only != [] else {}
        self.benchmarks: list[Benchmark] = [one.benchmark for one in ordinary]
        self._methods = {one.benchmark["name"]: (one.family, one.method) for one in ordinary}
        for benchmark in _described_by_asv(folder.absolute(), only):
            owner, _, method = benchmark["name"].rpartition(".")
            if owner in self.families:
                self.benchmarks.append(benchmark)
                self._methods[benchmark["name"]] = self.families[owner], method
            elif not hasattr(Family, method):
                raise UsageError(
                    f"{benchmark['name']} is an ordinary asv benchmark in a file of families, which is loaded outside "
                    "the release's environment; move it to a file of its own"
                )
        self.families |= {one.benchmark["name"]: one.family for one in ordinary}

    def matching(self, conf: Any, patterns: list[str] | None) -> Any:
        """asv's `Benchmarks` for some patterns."""
        try:
            selected = Benchmarks(conf, self.benchmarks, regex=patterns)
        except re.error as error:
            raise UsageError(f"-b {error.pattern!s}: not a regular expression ({error.msg})") from None
        if not selected and patterns != ["just-discover"]:
            raise UsageError(f"-b matches no benchmark; the classes are {', '.join(self.families) or 'none'}")
        for pattern in patterns if patterns and len(patterns) > 1 else ():
            if not Benchmarks(conf, self.benchmarks, regex=[pattern]):
                warn(f"-b {pattern} matches no benchmark")
        return selected

    def select(self, benchmarks: Any) -> Selection:
        points: dict[type[Family], set[Point]] = defaultdict(set)
        for key, benchmark in benchmarks.items():
            points[self.family_of(benchmark)] |= self.points_behind(benchmark, benchmarks.benchmark_selection[key])
        # A benchmark without a metric of its own is judged by the steady time of its cases.
        metrics = {getattr(self.method_of(benchmark), "metric", None) or "run" for benchmark in benchmarks.values()}
        return Selection(points, tuple(metric for metric in get_args(Metric) if metric in metrics))

    def method_of(self, benchmark: Benchmark) -> Any:
        return inspect.getattr_static(*self._methods[benchmark["name"]])

    def family_of(self, benchmark: Benchmark) -> type[Family]:
        return self._methods[benchmark["name"]][0]

    def points_behind(self, benchmark: Benchmark, selected: Iterable[int] | None) -> set[Point]:
        """asv selects None of a benchmark that has no parameters."""
        asked, arguments = _Asked(), self._arguments(benchmark)
        for index in [0] if selected is None else selected:
            self._bound_method(benchmark, asked)(*arguments[index])
        return set(asked)

    def result(self, benchmark: Benchmark, launches: Mapping[CaseId, Sequence[Launch]]) -> Any:
        family = self.family_of(benchmark)
        by_point = {point: found for case, found in launches.items() if (point := family._point(case))}
        method = self._bound_method(benchmark, by_point)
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

    def _bound_method(self, benchmark: Benchmark, launches: Mapping[Point, Sequence[Launch]]) -> Any:
        return getattr(self.family_of(benchmark)(launches), self._methods[benchmark["name"]][1])

    def _arguments(self, benchmark: Benchmark) -> list[Point]:
        usual = vars(self.family_of(benchmark))["params"]
        return list(itertools.product(*getattr(self.method_of(benchmark), "params", usual)))


def _modules_with_families(folder: Path) -> list[str]:
    files = (file for file in sorted(folder.rglob("*.py")) if file.name != "__init__.py" and holds_a_family(file))
    return [".".join(file.relative_to(folder).with_suffix("").parts) for file in files]


def _described_by_asv(folder: Path, modules: Sequence[str] | None) -> list[Benchmark]:
    update_sys_path(str(folder))
    found = []
    for root in [str(folder)] if modules is None else [f"{folder}.{module}" for module in modules]:
        with contextlib.redirect_stdout(io.StringIO()):
            list_benchmarks(root, listing := io.StringIO())
        found += json.loads(listing.getvalue())
    return found


def is_empty(result: Any) -> bool:
    return all(isinstance(value, float) and math.isnan(value) for value in result.result)
