"""Wrap asv's commands: derive its files before and after, measure through jaxscale, and end as jaxscale does."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from asv import results as asv_results
from asv import util
from asv.benchmarks import Benchmarks
from asv.commands import Command, find, run
from asv.console import log
from asv.machine import Machine

from jaxscale.common.errors import UsageError
from jaxscale.common.progress import say, warn
from jaxscale.environments import machine
from jaxscale.frontends.asv.derive import asv_machine, derive
from jaxscale.frontends.asv.repo import Releases
from jaxscale.frontends.asv.running import Runner
from jaxscale.frontends.asv.site import finish_site
from jaxscale.frontends.asv.suite import Suite
from jaxscale.output import terminal
from jaxscale.targets.source import check_syntax

Original = Callable[[Any, Any], Any]
_NOT_RANGES = re.compile(r"ALL|NEW|EXISTING|TAGS|HASHFILE:.*")


def take_over() -> None:
    asv_results.get_result_hash_from_prefix = lambda results, machine_name, release: release  # no prefixes
    asv_results.get_filename = lambda name, release, env_name: os.path.join(name, f"{release}-{env_name[-100:]}.json")
    Machine.load = lambda **_: asv_machine(machine.hardware())
    for command in util.iter_subclasses(Command):
        if handler := _HANDLERS.get(command.__name__):
            command.run_from_conf_args = _guarded(handler, command.run_from_conf_args)


def _guarded(handler: Callable[[Original, Any, Any, Suite], Any], original: Original) -> Original:
    def command(conf: Any, args: Any) -> Any:
        try:
            suite = Suite(Path(conf.benchmark_dir))
            Benchmarks._disc_benchmarks = lambda *_: suite.benchmarks
            return handler(original, conf, args, suite)
        except (UsageError, util.UserError, OSError) as error:
            log.flush()
            say(f"jaxscale: {error}")
            return 2
        except KeyboardInterrupt:
            return 130

    return command


def _measure(original: Original, conf: Any, args: Any, suite: Suite) -> Any:
    _check_selection(conf, args, suite)
    if args.machine:
        warn(
            f"--machine is ignored: results are filed under their hardware, {machine.hardware_name(machine.hardware())}"
        )
    together = _measured_together(args)
    derive(conf, suite)
    unsaved = getattr(args, "dry_run", False) or getattr(args, "skip_save", False)
    runner = Runner(suite, None if unsaved else Path(conf.results_dir), together)
    run.run_benchmarks = find.run_benchmarks = runner.run_benchmarks
    args.parallel = 1
    try:
        return original(conf, args)
    finally:
        log.flush()
        derive(conf, suite)  # undoes whatever a quick run has overwritten
        for result in runner.outcomes:
            terminal.show_findings(result)


def _check_selection(conf: Any, args: Any, suite: Suite) -> None:
    try:
        selected = Benchmarks(conf, suite.benchmarks, regex=args.bench)
    except re.error as error:
        raise UsageError(f"-b {error.pattern!s}: not a regular expression ({error.msg})") from None
    if not selected and args.bench != ["just-discover"]:
        raise UsageError(f"-b matches no benchmark; the classes are {', '.join(suite.families) or 'none'}")


def _measured_together(args: Any) -> list[str]:
    """Releases that are named one by one are there to be compared, so they alternate. A range is taken in turn."""
    repo, spec = Releases("", ""), getattr(args, "range", None)
    if hasattr(args, "branch"):
        head = repo.get_hash_from_name(args.branch)
        releases = [head, repo.get_hash_from_name(args.base) if args.base else repo.get_hash_from_parent(head)]
    else:
        releases = repo.get_hashes_from_range(spec) if spec and not _NOT_RANGES.fullmatch(spec) else []
    thinned = any(value for name, value in vars(args).items() if name.startswith(("skip_existing", "steps", "date_")))
    named = len(set(releases)) == 2 or ".." not in (spec or "..")
    return releases[::-1] if named and not thinned else []


def _compare(original: Original, conf: Any, args: Any, suite: Suite) -> Any:
    stored = derive(conf, suite)
    wanted = {Releases("", "").get_hash_from_name(name) for name in (args.revision1, args.revision2)}
    if not args.machine and not args.env_spec:
        here = machine.hardware_name(machine.hardware())
        having_both = sorted((name for name in stored if wanted <= stored[name]), key=lambda name: (name != here, name))
        if not having_both:
            raise UsageError(
                f"no machine has results for {' and '.join(sorted(wanted))}; asv run {','.join(sorted(wanted))}"
            )
        args.machine = having_both[0]
        say(f"results from {args.machine}")
    return original(conf, args)


def _show(original: Original, conf: Any, args: Any, suite: Suite) -> Any:
    derive(conf, suite)
    return original(conf, args)


def _publish(original: Original, conf: Any, args: Any, suite: Suite) -> Any:
    if not derive(conf, suite):
        Benchmarks(conf, suite.benchmarks).save()
    original(conf, args)
    log.flush()
    where_to_open = finish_site(Path(conf.results_dir), Path(conf.html_dir))
    print(f"findings: {where_to_open}\nasv's graphs: run `asv preview`")


def _check(original: Original, conf: Any, args: Any, suite: Suite) -> Any:
    subjects = [subject for family in suite.families.values() for subject in family._subjects.values()]
    for workload in {subject.workload for subject in subjects}:
        check_syntax(workload.path, workload.entry)
    print(f"No problems found in {len(suite.benchmarks)} benchmarks.")


def _refuse(reason: str) -> Callable[[Original, Any, Any, Suite], Any]:
    def handler(original: Original, conf: Any, args: Any, suite: Suite) -> Any:
        raise UsageError(reason.format(results=conf.results_dir))

    return handler


_HANDLERS = {
    "Run": _measure,
    "Continuous": _measure,
    "Find": _measure,
    "Compare": _compare,
    "Show": _show,
    "Publish": _publish,
    "Check": _check,
    "Rm": _refuse("asv's files are derived from the launches; delete a run's file in {results}/launches instead"),
    "Profile": _refuse("`asv profile` would time the harness; `jaxscale explain` says where a case's time goes"),
}
