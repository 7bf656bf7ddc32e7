"""Find and set up ordinary asv benchmarks through asv_runner, and time them as any other call."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import itertools
import math
import numbers
import os
import pickle
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxscale.worker.channel import Channel
from jaxscale.worker.drivers import parameters
from jaxscale.worker.drivers.cases import Cases
from jaxscale.worker.drivers.timed_call import TimedCall
from jaxscale.worker.faults import BadInput, Skipped
from jaxscale.worker.names import is_benchmark_folder, module_name
from jaxscale.worker.probes import answers
from jaxscale.worker.protocol import MOST_PARAMETER_SETS, Listed, Listing

_KINDS = {"TimeBenchmark": "time", "PeakMemBenchmark": "peakmem", "TrackBenchmark": "track"}
_DESCRIBING = ("name", "params", "param_names", "unit", "type", "code", "pretty_name")


def drive(channel: Channel) -> None:
    job, cases = channel.job, Cases(channel)
    os.environ.update(ASV="true", ASV_CONF_DIR=os.getcwd())
    with cases.importing():
        _load_asv_runner(job.asv_runner)
        found = [] if job.files_to_list else list(_discover(job.path))
        if job.files_to_list:
            channel.send(Listing([one for file in job.files_to_list for one in _listed(file)]))
    caches: dict[str | None, tuple[str, bytes]] = {}
    for index, (name, params) in enumerate(zip([] if job.files_to_list else job.entries, job.params)):
        with cases.case(index):
            named = ((one[0].params, one) for one in found if one[0].name == name)
            if not (match := parameters.nearest(named, params, job.varied)):
                raise Skipped("asv does not discover it here")
            listed, benchmark, values = match
            replaced = parameters.replaced(listed.params, params)
            benchmark._current_params = tuple(replaced.get(key, value) for key, value in zip(listed.params, values))
            with _isolated(benchmark), _skipping():
                _load_cache(benchmark, caches, channel.folder)
                _run(benchmark, listed.kind, cases)
    cases.finish()


def _load_asv_runner(folder: str) -> None:
    """The controller's, as under asv, so that nothing needs installing."""
    spec = importlib.util.spec_from_file_location("asv_runner", os.path.join(folder, "__init__.py"))
    assert spec is not None and spec.loader is not None
    sys.modules["asv_runner"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["asv_runner"])


def _listed(file: str) -> list[Listed]:
    try:
        return [listed for listed, _, _ in _discover(file)]
    except BadInput:
        raise
    except Exception as error:
        return [Listed(file, "", {}, alias=f"{type(error).__name__}: {error}")]


def _discover(file: str) -> Iterator[tuple[Listed, Any, tuple[Any, ...]]]:
    from asv_runner.discovery import disc_benchmarks

    module = _importable(Path(file))
    for benchmark in disc_benchmarks(module):
        name = benchmark.name.removeprefix(f"{module.partition('.')[2]}.")
        described = {key: getattr(benchmark, key) for key in _DESCRIBING}
        if (count := math.prod(map(len, benchmark._params))) > MOST_PARAMETER_SETS:
            raise BadInput(f"{name}: its params make {count:,} cases, over the limit of {MOST_PARAMETER_SETS:,}")
        positions = list(itertools.product(*(range(len(each)) for each in benchmark._params)))
        values = list(itertools.product(*benchmark._params))
        sets = [
            {key: parameters.plain(value, f"{key}{index}") for key, value, index in zip(benchmark.param_names, own, at)}
            for own, at in zip(values, positions)
        ]
        kind = _KINDS.get(type(benchmark).__name__, type(benchmark).__name__)
        for params, own in zip(parameters.told_apart(sets), values):
            yield Listed(file, name, params, benchmark.name, kind, described), benchmark, own


def _importable(file: Path) -> str:
    """The file's module. As under asv, the benchmarks' folder is a package of its own wherever it lies."""
    from asv_runner._aux import update_sys_path

    file = file.parent if file.name == "__init__.py" else file
    parts = module_name(file).split(".")
    folders = [folder for folder in (file, *file.parents)[: len(parts)] if folder.is_dir()]
    if root := next((folder for folder in folders if is_benchmark_folder(folder.name)), None):
        update_sys_path(str(root))
        return ".".join(file.relative_to(root.parent).with_suffix("").parts)
    sys.path.insert(0, str(list(file.parents)[len(parts) - 1]))
    return ".".join(parts)


@contextlib.contextmanager
def _isolated(benchmark: Any) -> Iterator[None]:
    """asv gives each case a process. Here it gets back its object, its variables and JAX's options as they were."""
    state = vars(getattr(benchmark.func, "__self__", benchmark.func))
    config = getattr(sys.modules.get("jax"), "config", None)
    before, variables, options = dict(state), dict(os.environ), dict(config.values) if config else {}
    try:
        yield
    finally:
        state.clear()
        state.update(before)
        for name in os.environ.keys() - variables.keys():
            del os.environ[name]
        os.environ.update(variables)
        for name, value in options.items():
            if config and config.values[name] is not value and config.values[name] != value:
                config.update(name, value)


@contextlib.contextmanager
def _skipping() -> Iterator[None]:
    from asv_runner.benchmarks.mark import SkipNotImplemented

    try:
        yield
    except SkipNotImplemented as error:
        raise Skipped(f"skipped: {error}") from None


def _load_cache(benchmark: Any, caches: dict[str | None, tuple[str, bytes]], parent: str) -> None:
    """A benchmark runs in the folder that its `setup_cache` ran in, with a fresh copy of what that returned."""
    if (key := benchmark.setup_cache_key) not in caches:
        os.chdir(folder := tempfile.mkdtemp(dir=parent))
        try:
            caches[key] = folder, pickle.dumps(benchmark.do_setup_cache())
        except NotImplementedError as error:
            raise Skipped(f"skipped by its setup_cache: {error}") from None
    os.chdir(caches[key][0])
    benchmark.set_cache(pickle.loads(caches[key][1]))


def _run(benchmark: Any, kind: str, cases: Cases) -> None:
    if kind not in _KINDS.values():
        raise Skipped(f"only time_, peakmem_ and track_ benchmarks can be measured, and this is a {kind}")
    if benchmark.do_setup():
        raise Skipped("skipped by its setup")

    def set_up_again() -> tuple[()]:
        benchmark.do_teardown()
        benchmark.do_setup()
        return ()

    fn = functools.partial(benchmark.func, *benchmark._build_params())
    try:
        if kind == "time":
            # As under asv_runner, a set-up runs before every call, whatever `number` is.
            cases.time(TimedCall(fn, (), set_up_again, consumes=bool(benchmark._setups), timer=benchmark.timer))
        else:
            _keep(cases.time(TimedCall(fn, (), tuple), only_once=True), kind, cases, benchmark.unit)
    finally:
        benchmark.do_teardown()


def _keep(result: Any, kind: str, cases: Cases, unit: object) -> None:
    assert cases.timings
    if kind == "track" and isinstance(result, dict) and result.get("samples"):
        result = statistics.median(result["samples"])  # the figure that asv shows
    if kind == "track" and (isinstance(result, numbers.Real) or getattr(result, "shape", None) == ()):
        if math.isnan(value := float(result)):
            raise Skipped("it returned NaN, which asv takes for a skip")
        # Positive values are compared as ratios, so give them all one answer. Keep any other value as the answer.
        summary = answers.summarise(value if value <= 0 else 1.0)
        cases.timings = cases.timings._replace(tracked=value, unit=str(unit), answer={"inputs": [], "outputs": summary})
