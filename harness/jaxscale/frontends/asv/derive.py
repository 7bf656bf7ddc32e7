"""Write asv's result files from the stored launches."""

import contextlib
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from asv.benchmarks import Benchmarks
from asv.machine import Machine
from asv.results import Results

from jaxscale.common.privacy import digest
from jaxscale.environments.machine import hardware_name
from jaxscale.frontends.asv.environment import NAME, PYTHON, extras_of
from jaxscale.frontends.asv.repo import Releases
from jaxscale.frontends.asv.suite import Suite, is_empty
from jaxscale.investigate.history.series import best_series
from jaxscale.model.cases import CaseId
from jaxscale.model.launches import Hardware, Launch
from jaxscale.store.runs import read_runs

Measured = dict[CaseId, list[Launch]]


def asv_machine(hardware: Hardware) -> Any:
    """Named by its hardware, so asv needs no first interview and stores no host name."""
    machine = Machine()
    vars(machine).update(
        machine=hardware_name(hardware),
        os="Linux",
        arch=hardware.arch,
        cpu=f"{hardware.cpu} {hardware.accelerator}".strip(),
        num_cpu=f"{hardware.cores:g}",
        ram=f"{hardware.memory_gb}GB",
    )
    return machine


def derive(conf: Any, suite: Suite) -> dict[str, set[str]]:
    """Bring asv's files up to date, and return the releases that each machine has results for."""
    results, with_extras = Path(conf.results_dir), bool(extras_of(conf))
    measured: dict[tuple[str, str], Measured] = defaultdict(dict)
    for machine, cases in best_series(read_runs(results)).items():
        for case, series in cases.items():
            release, *extras = case.environment.split(" +")
            in_suite = any(family._point(case) for family in suite.families.values())
            if in_suite and release[:1].isdigit() and bool(extras) == with_extras and not case.setting:
                measured[machine, release][case] = series.launches
                Releases.stored[release] = series.launches[0].context.released
    written = {_write(conf, suite, release, cases) for (_, release), cases in measured.items()}
    for path in set(results.glob(f"*/*-{NAME}.json")) - written:
        path.unlink(missing_ok=True)
    for folder in {path.parent for path in results.glob("*/machine.json")}:
        if [path.name for path in folder.iterdir()] == ["machine.json"]:
            with contextlib.suppress(OSError):
                (folder / "machine.json").unlink()
                folder.rmdir()
    if measured:
        Benchmarks(conf, suite.benchmarks).save()
    releases = defaultdict(set)
    for machine, release in measured:
        releases[machine].add(release)
    return releases


def _write(conf: Any, suite: Suite, release: str, cases: Measured) -> Path:
    newest_last = dict(sorted(cases.items(), key=lambda item: item[1][0].context.started))
    context = next(reversed(newest_last.values()))[0].context
    machine = asv_machine(context.hardware)
    machine.save(conf.results_dir)
    date = Releases("", "").get_date(release)
    imported = {name: version for launches in cases.values() for name, version in launches[0].context.packages.items()}
    results = Results({**vars(machine), "python": PYTHON}, imported, release, date, PYTHON, NAME, {})
    for benchmark in suite.benchmarks:
        family = suite.family_of(benchmark)
        own = {case: launches for case, launches in newest_last.items() if family._point(case)}
        current = {case: launches for case, launches in own.items() if family._is_current(case)}
        result = suite.result(benchmark, current or own)
        if not is_empty(result):
            # Launches of an earlier workload stay visible under another version, which asv marks as not comparable.
            version = benchmark["version"] if current else digest(sorted({case.version for case in own}))
            started = datetime.fromtimestamp(context.started, UTC)
            results.add_result({**benchmark, "version": version}, result, started_at=started, record_samples=True)
    results.save(conf.results_dir)
    return Path(conf.results_dir, machine.machine, f"{release}-{NAME}.json")
