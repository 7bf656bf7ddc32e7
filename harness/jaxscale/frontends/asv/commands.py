"""Wrap asv's commands: derive its files before and after, measure through jaxscale, and end as jaxscale does."""

import copy
import functools
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from asv import results as asv_results
from asv import util
from asv.benchmarks import Benchmarks
from asv.commands import Command, run
from asv.commands import show as asv_show
from asv.commands.publish import Publish
from asv.console import log
from asv.machine import Machine

from jaxscale.common.errors import UsageError
from jaxscale.common.interrupts import stopping_on_signals
from jaxscale.common.progress import say, set_verbose, show
from jaxscale.environments import machine
from jaxscale.environments.build import release_environment
from jaxscale.environments.existing import user_environment
from jaxscale.environments.extras import resolve_extras
from jaxscale.environments.select import select
from jaxscale.frontends.asv import comparing, studies
from jaxscale.frontends.asv.derive import asv_machine, derive
from jaxscale.frontends.asv.environment import extras_of
from jaxscale.frontends.asv.options import own_interpreters, settings_from
from jaxscale.frontends.asv.ordinary import ordinary_benchmarks, ordinary_files
from jaxscale.frontends.asv.repo import Releases
from jaxscale.frontends.asv.running import Runner
from jaxscale.frontends.asv.site import finish_site
from jaxscale.frontends.asv.suite import Suite
from jaxscale.frontends.asv.table import measured_rows
from jaxscale.model.environments import Environment
from jaxscale.publish import terminal
from jaxscale.store.folders import folders_in
from jaxscale.targets.source import check_syntax

Original = Callable[[Any, Any], Any]
Handler = Callable[[Any, Any, Suite], int | None]
_NOT_RANGES = re.compile(r"ALL|NEW|EXISTING|TAGS|HASHFILE:.*")


def take_over() -> None:
    asv_results.get_result_hash_from_prefix = lambda results, machine_name, release: release  # no prefixes
    asv_results.get_filename = lambda name, release, env_name: os.path.join(name, f"{release}-{env_name[-100:]}.json")
    Machine.load = lambda **_: asv_machine(machine.hardware())
    for command in util.iter_subclasses(Command):
        if wrapper := _WRAPPED.get(command.__name__):
            command.run_from_conf_args = _guarded(functools.partial(wrapper, command.run_from_conf_args))
        elif handler := _REPLACED.get(command.__name__):
            command.run_from_conf_args = _guarded(handler)


def _guarded(handler: Handler) -> Original:
    def command(conf: Any, args: Any) -> int | None:
        try:
            with stopping_on_signals():
                set_verbose(args.verbose)
                suite = _suite_of(conf, args)
                Benchmarks._disc_benchmarks = lambda *_: suite.benchmarks
                return handler(conf, args, suite)
        except (UsageError, util.UserError, OSError) as error:
            log.flush()
            say(f"jaxscale: {error}")
            return 2
        except KeyboardInterrupt:
            return 130

    return command


def _suite_of(conf: Any, args: Any) -> Suite:
    folders = folders_in(conf)
    files = ordinary_files(Path(folders.benchmark_dir))
    ordinary = files and ordinary_benchmarks(files, Path(folders.results_dir), lambda: _environments_named(conf, args))
    return Suite(Path(folders.benchmark_dir), ordinary or ())


def _environments_named(conf: Any, args: Any) -> Iterator[Environment]:
    """Where to list ordinary benchmarks: the environments that the command will need anyway, or else the newest."""
    if pythons := hasattr(args, "env_spec") and own_interpreters(copy.copy(args)):
        yield from (user_environment(sys.executable if python == "same" else python) for python in pythons)
        return
    spec = next(filter(None, (getattr(args, name, None) for name in ("range", "branch", "revision2"))), "latest")
    releases = select("latest" if _NOT_RANGES.fullmatch(spec) else spec.removesuffix("^!"))
    for release in dict.fromkeys((releases[-1], releases[0])):
        yield release_environment(release, resolve_extras(extras_of(conf)))


def _run(original: Original, conf: Any, args: Any, suite: Suite) -> Any:
    suite.matching(conf, args.bench)
    own_interpreters(args)
    results = None if args.dry_run else Path(conf.results_dir)
    runner = Runner(suite, results, settings_from(conf, args), _measured_together(args))
    derive(conf, suite)
    run.run_benchmarks = runner.run_benchmarks
    try:
        return original(conf, args)
    finally:
        log.flush()
        derive(conf, suite)  # undoes whatever a quick run has overwritten
        for result in runner.outcomes:
            terminal.show(result)


def _measured_together(args: Any) -> list[str]:
    """Releases that are named one by one are there to be compared, so they alternate. A range is taken in turn."""
    spec = args.range
    releases = Releases("", "").get_hashes_from_range(spec) if spec and not _NOT_RANGES.fullmatch(spec) else []
    thinned = any(value for name, value in vars(args).items() if name.startswith(("skip_existing", "steps", "date_")))
    named = len(releases) == 2 or ".." not in (spec or "..")
    return releases[::-1] if named and not thinned else []


def _show(original: Original, conf: Any, args: Any, suite: Suite) -> Any:
    derive(conf, suite)
    asv_show.format_benchmark_result = measured_rows
    return original(conf, args)


def _publish(original: Original, conf: Any, args: Any, suite: Suite) -> Any:
    """`asv gh-pages` publishes and pushes in one go, so the site is finished inside asv's own step."""
    publish = Publish.run

    def publish_with_our_page(conf: Any, **options: Any) -> None:
        if not derive(conf, suite):
            Benchmarks(conf, suite.benchmarks).save()
        with log.set_level(logging.DEBUG if args.verbose else logging.WARNING):
            publish(conf, **options)
        log.flush()
        where_to_open = finish_site(Path(conf.results_dir), Path(conf.html_dir))
        show(f"asv's graphs: run `asv preview`\nfindings: {where_to_open}")

    Publish.run = publish_with_our_page
    return original(conf, args)


def _check(conf: Any, args: Any, suite: Suite) -> None:
    subjects = [subject for family in suite.families.values() for subject in family._subjects.values()]
    for workload in {subject.workload for subject in subjects}:
        check_syntax(workload.path, None if workload.is_discovered else workload.entry)
    show(f"No problems found in {len(suite.benchmarks)} benchmarks.")


def _refuse(reason: str) -> Handler:
    def handler(conf: Any, args: Any, suite: Suite) -> None:
        raise UsageError(reason.format(results=conf.results_dir))

    return handler


_WRAPPED = {"Run": _run, "Show": _show, "Publish": _publish, "GithubPages": _publish}
_REPLACED: dict[str, Handler] = {
    "Continuous": studies.continuous,
    "Find": studies.find,
    "Compare": comparing.compare,
    "Check": _check,
    "Rm": _refuse("asv's files are derived from the launches; delete a run's file in {results}/launches instead"),
    "Profile": _refuse("`asv profile` would time the harness; `jaxscale explain` says where a case's time goes"),
}
