"""Write asv's result files from the stored launches."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from asv.benchmarks import Benchmarks
from asv.machine import Machine
from asv.results import Results

from jaxscale.axes import JAX
from jaxscale.common.privacy import digest, tuning_variables
from jaxscale.frontends.asv.environment import NAME, PYTHON, extras_of
from jaxscale.frontends.asv.repo import Releases
from jaxscale.frontends.asv.suite import Suite, is_empty
from jaxscale.ledger.series import Series, best_series
from jaxscale.model.cases import CaseId
from jaxscale.model.launches import Hardware, Launch
from jaxscale.store.runs import Run, read_runs


def asv_machine(hardware: Hardware) -> Any:
    """asv's record of a machine. It is named by its hardware, so asv needs no interview and stores no host name."""
    machine = Machine()
    vars(machine).update(
        machine=hardware.name,
        os="Linux",
        arch=hardware.arch,
        cpu=f"{hardware.cpu} {hardware.accelerator}".strip(),
        num_cpu=f"{hardware.cores:g}",
        ram=f"{hardware.memory_gb}GB",
    )
    return machine


def derive(conf: Any, suite: Suite, runs: Sequence[Run] | None = None) -> dict[str, dict[str, Series]]:
    """Bring asv's files up to date, and return the launches behind them, by machine and release."""
    results, with_extras = Path(conf.results_dir), bool(extras_of(conf))
    measured: dict[str, dict[str, Series]] = {}
    for machine, series in best_series(read_runs(results) if runs is None else runs).items():
        own = [each for each in series.values() if _belongs_to(suite, each[0].case, with_extras)]
        if own:
            measured[machine] = _by_release(own)
    written = set()
    for release, cases in (item for by_release in measured.values() for item in by_release.items()):
        Releases.stored[release] = next(iter(cases.values()))[0].context.released
        written.add(_write(conf, suite, release, cases))
    for path in set(results.glob(f"*/*-{NAME}.json")) - written:
        path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            if os.listdir(path.parent) == ["machine.json"]:
                path.with_name("machine.json").unlink()
                path.parent.rmdir()
    if measured:
        Benchmarks(conf, suite.benchmarks).save()
    return measured


def _belongs_to(suite: Suite, case: CaseId, with_extras: bool) -> bool:
    in_suite = any(family._point(case) for family in suite.families.values())
    return in_suite and case.recipe is not None and bool(case.recipe.additions) == with_extras and not case.setting


def _by_release(series: Sequence[list[Launch]]) -> dict[str, Series]:
    """asv keeps one result for a release. It gets those made with this shell's settings, or else the commonest."""
    ambients = [launches[0].context.ambient for launches in series]
    choices = {repr(one): one for one in ambients}.values()
    by_release: dict[str, Series] = {}
    for ambient in sorted(choices, key=lambda one: (one == tuning_variables(os.environ), ambients.count(one))):
        alike: dict[str, Series] = defaultdict(dict)
        for launches in sorted(series, key=lambda each: each[0].context.started):
            if launches[0].context.ambient == ambient:
                alike[JAX.stored(launches[0].case)][launches[0].case] = launches
        by_release |= alike
    return by_release


def _write(conf: Any, suite: Suite, release: str, cases: Series) -> Path:
    """`cases` are in the order in which they were measured."""
    latest = next(reversed(cases.values()))[0]
    context, machine = latest.context, asv_machine(latest.machine)
    machine.save(conf.results_dir)
    date = Releases("", "").get_date(release)
    imported = {name: version for launches in cases.values() for name, version in launches[0].context.packages.items()}
    results = Results({**vars(machine), "python": PYTHON}, imported, release, date, PYTHON, NAME, context.ambient)
    for benchmark in suite.benchmarks:
        family = suite.family_of(benchmark)
        own = {case: launches for case, launches in cases.items() if family._point(case)}
        current = {case: launches for case, launches in own.items() if family._is_current(case)}
        result = suite.result(benchmark, current or own)
        if not is_empty(result):
            # Launches of an earlier workload stay visible under another version, which asv marks as not comparable.
            version = benchmark["version"] if current else digest(sorted({case.version for case in own}))
            started = datetime.fromtimestamp(context.started, UTC)
            duration = sum(launch.wall_s for launches in (current or own).values() for launch in launches)
            results.add_result(
                {**benchmark, "version": version}, result, started_at=started, duration=duration, record_samples=True
            )
    results.save(conf.results_dir)
    return Path(conf.results_dir, machine.machine, f"{release}-{NAME}.json")
