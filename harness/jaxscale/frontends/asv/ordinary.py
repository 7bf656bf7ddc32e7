"""Ordinary asv benchmarks in a suite whose history is JAX's releases. Each becomes a family of its own."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from jaxscale.common.errors import UsageError
from jaxscale.common.privacy import digest
from jaxscale.measure.discovery import discover
from jaxscale.model.cases import Case, Workload, public_params
from jaxscale.model.environments import Environment
from jaxscale.targets import runners
from jaxscale.targets.family import Family, asv_benchmark
from jaxscale.worker.protocol import Listed

LISTING = "ordinary-benchmarks.json"
_METHODS = {"peakmem": "track_peak_memory", "track": "track_value"}


class Ordinary(NamedTuple):
    """asv's description of a benchmark, and the family and method that stand for it."""

    benchmark: dict[str, Any]
    family: type[Family]
    method: str


class _Listing(msgspec.Struct):
    version: str
    benchmarks: list[Listed]


class _OfOneBenchmark(Family):
    @asv_benchmark("unit", "value")
    def track_value(self, *point: Any) -> object:
        return self._samples(point, lambda value: value, "tracked")


def ordinary_files(folder: Path) -> list[Workload]:
    """asv looks only inside packages."""
    files = runners.files_in(folder.absolute())
    inside = (file for file in files if file.driver == "asv")
    return [
        file
        for file in inside
        if all((one / "__init__.py").is_file() for one in file.path.parents if one.is_relative_to(folder.absolute()))
    ]


def ordinary_benchmarks(
    files: list[Workload], results: Path, environments: Callable[[], Iterator[Environment]]
) -> list[Ordinary]:
    """The list is kept with the results, so that reading those needs no environment."""
    version, listed = digest([(file.name, file.version) for file in files]), None
    with contextlib.suppress(OSError, msgspec.DecodeError):
        stored = msgspec.json.decode((results / LISTING).read_bytes(), type=_Listing)
        listed = stored.benchmarks if stored.version == version else None
    if listed is None:
        names = {str(file.path): file.name for file in files}
        listed = [one._replace(file=names[one.file]) for one in _discovered(files, environments())]
        results.mkdir(parents=True, exist_ok=True)
        (results / LISTING).write_bytes(msgspec.json.encode(_Listing(version, listed)))
    by_name = {file.name: file for file in files}
    benchmarks = (list(each) for _, each in itertools.groupby(listed, key=lambda one: (one.file, one.name)))
    return [_as_a_family(by_name[each[0].file], each) for each in benchmarks]


def _discovered(files: list[Workload], environments: Iterator[Environment]) -> list[Listed]:
    """In the first environment in which every file loads."""
    for environment in environments:
        listed = discover(runners.Unlisted("the suite", files, ""), [Case(file, environment) for file in files])
        if not (broken := next((one for one in listed if not one.name), None)):
            return listed
        problem = (
            f"{Path(broken.file).name} does not load in {environment.label}: {broken.alias or 'it ends its process'}"
        )
    raise UsageError(f'{problem}; list what it needs under "jaxscale_with" in the configuration')


def _as_a_family(file: Workload, listed: list[Listed]) -> Ordinary:
    subjects = {str(index): runners.subject_of(file, one) for index, one in enumerate(listed)}
    family = type("Ordinary", (_OfOneBenchmark,), {})
    attributes = {
        "_subjects": subjects,
        "_labels": {(one.workload.name, public_params(one.params), ()): label for label, one in subjects.items()},
        "param_names": ["case"],
        "params": [list(subjects)],
    }
    for name, value in attributes.items():
        setattr(family, name, value)
    benchmark = {key: value for key, value in (listed[0].description or {}).items() if value is not None}
    return Ordinary(benchmark | {"version": file.version}, family, _METHODS.get(listed[0].kind, "track_run"))
