"""Declare workloads as an asv benchmark class."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from msgspec.structs import replace

from jaxscale.axes import DEVICES, RANKS
from jaxscale.common.figures import rounded
from jaxscale.common.privacy import digest
from jaxscale.judge.pairs import pairs_of, why_incomparable
from jaxscale.model.cases import COMPILED_METRICS, CaseId, Metric, Params, Value, params_label, public_params
from jaxscale.model.launches import Launch
from jaxscale.targets.files import file_subjects
from jaxscale.targets.subjects import Subject

Point = tuple[Any, ...]  # one combination of asv's parameters: a case's label, then its counts
_SUITE_TIMEOUT_S = 120.0
_OF_TIMES = ("track_run", "track_first_call", "track_cpu", "track_peak_memory", "track_beyond_fair_share")
_OF_PLANS = ("track_flops", "track_device_memory", "track_traffic")


@dataclass(frozen=True)
class Cases:
    """A target, `FILE.py:NAME` or `FILE.py`, relative to its family's file. The rest overrides the family's."""

    target: str
    params: Mapping[str, Sequence[Value]] | None = None
    args: Sequence[str] = ()
    devices: Sequence[int] | None = None
    ranks: Sequence[int] | None = None
    scaling: str | Mapping[str, str] | None = None
    prepare: str | None = None  # a shell command to run before each launch


def asv_benchmark(unit: str, metric: Metric | None = None) -> Callable[[Any], Any]:
    """Give a method asv's unit, and name the metric whose verdict marks it in `asv compare`."""

    def mark(method: Any) -> Any:
        method.unit, method.metric = unit, metric
        return method

    return mark


class Family:
    """Subclass this in an asv benchmarks folder, and set `cases`. Each `track_` method is one benchmark."""

    cases: ClassVar[Sequence[Cases]] = ()
    devices: ClassVar[Sequence[int]] = (1,)
    ranks: ClassVar[Sequence[int]] = (1,)
    scaling: ClassVar[str | Mapping[str, str] | None] = None
    timeout: ClassVar[float | None] = None  # seconds for one launch of one case
    _hang_after: ClassVar[float | None] = None  # seconds, for a family whose calls never wait for anything

    compile_only: ClassVar[bool] = False  # as under `--compile-only`, with the benchmarks that go with that
    compile_for: ClassVar[str | None] = None  # with `compile_only`: a GPU, as under `--compile-for`

    _rehearsal: ClassVar[Params] = ()
    _prefix: ClassVar[str | None] = None  # names the built-in workloads
    _subjects: ClassVar[dict[str, Subject]] = {}
    _labels: ClassVar[dict[object, str]] = {}
    param_names: ClassVar[list[str]] = []

    def __init_subclass__(cls) -> None:
        subjects = [subject for cases in cls.cases for subject in cls._subjects_of(cases)]
        cls._subjects = {_label(subject): subject for subject in subjects}
        cls._labels = {
            (one.workload.name, public_params(one.params), one.workload.public_args): label
            for label, one in cls._subjects.items()
        }
        counts = {axis: sorted({n for one in subjects for n in getattr(one, axis)}) for axis in ("devices", "ranks")}
        shown = {axis: values for axis, values in counts.items() if values != [1]}
        cls.param_names = ["case", *shown]
        # asv's own version covers only the benchmark's method, not the workload behind it.
        asv_attributes = {
            "params": [list(cls._subjects), *shown.values()],
            "version": digest(*sorted({one.workload.version for one in subjects})),
        }
        # asv takes every method of the right name for a benchmark.
        for name in (*_OF_TIMES, *_OF_PLANS):
            if (name in _OF_PLANS) != cls.compile_only:
                setattr(cls, name, None)
            elif getattr(cls, name) is None:
                setattr(cls, name, getattr(Family, name))
        for name, value in asv_attributes.items():
            setattr(cls, name, value)

    @classmethod
    def _subjects_of(cls, cases: Cases) -> list[Subject]:
        folder = Path(inspect.getfile(cls)).parent
        subjects = file_subjects(cases.target, folder, tuple(cases.args), cases.params, cases.scaling or cls.scaling)
        workload = replace(subjects[0].workload, prepare=cases.prepare)
        if cls._prefix:
            # The suite splits its work over devices only: on several ranks, each repeats all of it.
            split = tuple(axis for axis in workload.split if axis == DEVICES.name)
            name = f"{cls._prefix}.{workload.entry}"
            workload = replace(workload, name=name, family=cls._prefix, timeout_s=_SUITE_TIMEOUT_S, split=split)
        workload = replace(
            workload, timeout_s=cls.timeout or workload.timeout_s, hang_after_s=cls._hang_after or workload.hang_after_s
        )
        if cls.compile_only:
            workload = replace(
                workload, metrics=COMPILED_METRICS, rehearsal=cls._rehearsal, compiled_for=cls.compile_for
            )
        devices, ranks = tuple(cases.devices or cls.devices), tuple(cases.ranks or cls.ranks)
        return [Subject(workload, subject.params, devices, ranks) for subject in subjects]

    def __init__(self, launches: Mapping[Point, Sequence[Launch]] | None = None) -> None:
        self._launches = {} if launches is None else launches

    @classmethod
    def _point(cls, case: CaseId) -> Point | None:
        """Where a case stands among this family's parameters, if it is one of its cases."""
        label = cls._labels.get((case.workload, case.params, case.args))
        if (
            label is None
            or case.nodes > 1
            or (case.is_compile_only, case.compiled_for) != (cls.compile_only, cls.compile_for)
        ):
            return None
        if case.devices not in cls._subjects[label].devices or case.ranks not in cls._subjects[label].ranks:
            return None
        return (label, *(getattr(case, axis) for axis in cls.param_names[1:]))

    @classmethod
    def _is_current(cls, case: CaseId) -> bool:
        return case.version == cls._subjects[cls._labels[case.workload, case.params, case.args]].workload.version

    @asv_benchmark("seconds", "run")
    def track_run(self, *point: Any) -> object:
        return self._samples(point, lambda seconds: seconds)

    @asv_benchmark("seconds", "first_call")
    def track_first_call(self, *point: Any) -> object:
        return self._samples(point, lambda seconds: seconds, "first_call_s")

    @asv_benchmark("seconds")
    def track_cpu(self, *point: Any) -> object:
        return self._samples(point, lambda seconds: seconds, "cpu_s")

    @asv_benchmark("bytes", "memory")
    def track_peak_memory(self, *point: Any) -> object:
        return self._samples(point, lambda size: size, "memory")

    @asv_benchmark("flops", "flops")
    def track_flops(self, *point: Any) -> object:
        return self._compiled(point, "flops")

    @asv_benchmark("bytes", "device_memory")
    def track_device_memory(self, *point: Any) -> object:
        return self._compiled(point, "device_memory")

    @asv_benchmark("bytes", "traffic")
    def track_traffic(self, *point: Any) -> object:
        return self._compiled(point, "traffic")

    @asv_benchmark("failed share of launches")
    def track_failure_rate(self, *point: Any) -> object:
        launches = [launch for launch in self._launches.get(point, ()) if launch.outcome != "unsupported"]
        return sum(launch.failed for launch in launches) / len(launches) if launches else math.nan

    @asv_benchmark("times fair share")
    def track_beyond_fair_share(self, *point: Any) -> object:
        """Against the first count of ranks, or of devices where the ranks are already at their first."""
        counts = dict(zip(self.param_names, point, strict=True))
        for axis in (RANKS, DEVICES):
            first = getattr(self._subjects[point[0]], axis.name)[0]
            if counts.get(axis.name, first) != first:
                baseline = self._launches.get(tuple({**counts, axis.name: first}.values()), ())
                excesses = []
                for before, after in pairs_of(baseline, self._launches.get(point, ())):
                    if before.run_s and after.run_s and not why_incomparable(before, after):
                        fair = axis.fair_ratio(axis.between(before.case, after.case), before.context, after.context)
                        excesses.append(after.run_s / before.run_s / fair)
                return _as_samples(excesses)
        return math.nan

    def _compiled(self, point: Point, metric: Metric) -> object:
        launches = self._launches.get(point, ())
        if launches and all(launch.failed for launch in launches):
            return None
        figures = (getattr(launch.compiled, metric, None) for launch in launches)
        return next((figure for figure in figures if figure is not None), math.nan)

    def _samples(self, point: Point, convert: Callable[[float], float], field: str = "run_s") -> object:
        """None is asv's word for failed, and NaN for not applicable."""
        launches = self._launches.get(point, ())
        if launches and all(launch.failed for launch in launches):
            return None
        values = (getattr(launch, field) for launch in launches)
        return _as_samples([convert(value) for value in values if value is not None])


def _as_samples(values: list[float]) -> object:
    return {"samples": [rounded(value) for value in values], "number": 1} if values else math.nan


def _label(subject: Subject) -> str:
    workload = subject.workload
    name = workload.entry if workload.family else workload.name.rpartition("workloads/")[2]
    return " ".join((f"{name}{params_label(public_params(subject.params))}", *workload.public_args))
