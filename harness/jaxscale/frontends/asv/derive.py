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
from jaxscale.ledger.ledger import Ledger, ledgers_of
from jaxscale.ledger.series import Series
from jaxscale.model.cases import CaseId
from jaxscale.model.launches import Hardware
from jaxscale.store.runs import read_runs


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


def derive(conf: Any, suite: Suite, ledgers: Sequence[Ledger] | None = None) -> dict[str, dict[str, Series]]:
    """Bring asv's files up to date, and return the launches behind them, by machine and release."""
    results, measured, written = Path(conf.results_dir), {}, set()
    for ledger in ledgers_of(read_runs(results)) if ledgers is None else ledgers:
        if by_release := releases_in(ledger.own.series, conf, suite):
            measured[ledger.name] = by_release
        for release, cases in by_release.items():
            Releases.stored[release] = next(iter(cases.values()))[0].context.released
            written.add(_write(conf, suite, ledger, release, cases))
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


def releases_in(every: Series, conf: Any, suite: Suite) -> dict[str, Series]:
    """asv keeps one result for a release. It gets those made with this shell's settings, or else the commonest."""
    series = [each for each in every.values() if _belongs_to(suite, each[0].case, bool(extras_of(conf)))]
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


def _write(conf: Any, suite: Suite, ledger: Ledger, release: str, cases: Series) -> Path:
    """`cases` are in the order in which they were measured."""
    latest = next(reversed(cases.values()))[0]
    context, machine = latest.context, asv_machine(ledger.source.hardware)
    machine.machine = ledger.name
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
