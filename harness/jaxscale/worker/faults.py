"""Name what an exception means: the user's mistake, an API that this release lacks, or an error."""

from __future__ import annotations

import os
import re
import sys
import time
import traceback
from pathlib import Path

from jaxscale.bind import local_rank_and_count
from jaxscale.worker.channel import Channel
from jaxscale.worker.names import module_name
from jaxscale.worker.probes import packages
from jaxscale.worker.protocol import Imported, Job, Problem, Raised, Refusal

_MISSING_API = re.compile(
    r"module 'jax[\w.]*' has no attribute|cannot import name '\w+' from 'jax|No module named 'jax(lib)?\."
    r"|^jax[\w.]* (was|has been|is) .*(removed|deprecated)|[Uu]nrecognized config option"
)
_MISSING_ARGUMENT = re.compile(r"(\w+)\(\) got an unexpected keyword argument")


class BadInput(Exception):
    """The workload cannot be measured as it is written."""


class WrongResult(Exception):
    pass


class Unsupported(Exception):
    pass


class Skipped(Unsupported):
    """A benchmark says, in its own runner's way, that it does not apply here."""


def require_platform(job: Job) -> None:
    """Raise unless JAX's default devices are those of the job. On CPU the program may choose its own count."""
    if job.platform == "cpu":
        return
    import jax

    try:
        local = jax.local_devices()
    except (RuntimeError, AssertionError) as error:
        if local_rank_and_count()[0] > 0:
            raise BadInput("this node has too few devices to give each rank its own; use fewer --ranks") from None
        reason = str(error).strip() or "it has no backend for one"
        raise BadInput(f"--platform {job.platform}: JAX finds no such device: {reason}") from None
    if local[0].platform != job.platform:
        raise BadInput(f"--platform {job.platform}: JAX would run on {local[0].platform} instead")
    if len(local) < job.devices:
        raise Unsupported(f"{job.devices} devices were asked for, and this rank has {len(local)}")
    if job.platform == "tpu" and len(local) > job.devices:
        raise BadInput(
            f"--devices {job.devices}: this rank has {len(local)}, and how to divide a TPU's chips depends on its "
            "generation; ask for all of them, or choose some yourself with --env TPU_VISIBLE_CHIPS=... and their bounds"
        )


def report(channel: Channel, error: BaseException) -> None:
    try:
        require_platform(channel.job)  # missing devices explain whatever else went wrong
    except (BadInput, Unsupported) as cause:
        error = cause
    summary = f"{type(error).__name__}: {error}"
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    if _broke_on_import(error, channel.job):
        advice = "; --with adds a package" if missing and "." not in missing else ""
        detail = f"it does not import: {summary}{advice}"
        channel.send(Problem(time.time(), channel.case, channel.phase, "unsupported", detail, "", {}))
    elif isinstance(error, BadInput):
        channel.send(Refusal(str(error)))
    elif isinstance(error, ImportError) and "relative import with no known parent" in summary:
        name = module_name(Path(channel.job.path))
        channel.send(Refusal(f"it uses a relative import, so it must run as a part of its package: type -m {name}"))
    elif isinstance(error, SyntaxError) and error.filename and "-packages" not in error.filename:
        channel.send(Refusal(f"syntax error in {error.filename}, line {error.lineno}: {error.msg}"))
    elif missing and "." not in missing:
        channel.send(Refusal(f"the module {missing} is not installed", missing))
    elif "cannot load MPI library" in summary or (isinstance(error, ImportError) and "libmpi" in summary):
        channel.send(Refusal("mpi4py finds no MPI library; `pip install mpich` provides one, or see --mpi"))
    else:
        outcome = _outcome(error, channel.job)
        if isinstance(error, (WrongResult, Unsupported, NotImplementedError)) and outcome != "error":
            summary = str(error).strip() or summary
        elif outcome == "unsupported" and (library := _library_that_raised(error)):
            summary = f"{library} does not work on this JAX: {summary}"
        stack = "".join(traceback.format_exception(type(error), error, error.__traceback__))
        channel.send(Imported(packages.imported()))
        own = dict(os.environ.items() - channel.inherited_variables.items())
        is_a_skip = isinstance(error, Skipped)
        channel.send(Problem(time.time(), channel.case, channel.phase, outcome, summary, stack, own, is_a_skip))


def _library_that_raised(error: BaseException) -> str | None:
    """The innermost one, but for JAX itself and the runners."""
    files = (packages.split_at_site(frame.filename) for frame in reversed(traceback.extract_tb(error.__traceback__)))
    names = (inside.partition("/")[0] for site, inside in files if site)
    runners = ("jax", "jaxlib", "jaxscale", "_pytest", "pluggy", "pytest_benchmark", "asv_runner", "IPython")
    name = next((name for name in names if name not in runners), None)
    return name and f"{name} {packages.version_of(name)}".strip()


def _broke_on_import(error: BaseException, job: Job) -> bool:
    """Whether a module of the commit or version under test failed to load, or lacks what was to be imported."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    loading = (
        one for one in frames if one.f_code.co_name == "<module>" and one.f_globals.get("__name__") != "__main__"
    )
    files = [frame.f_code.co_filename for frame in loading]
    if isinstance(error, SyntaxError):
        files.append(error.filename or "")
    if isinstance(error, ImportError):
        package = sys.modules.get((error.name or "").partition(".")[0])
        files += [error.path or "", getattr(package, "__file__", None) or ""]
    held, lacks = (job.project.held, job.project.lacks) if job.project else ([], [])
    others = (file for file in files if not any(f"{file}/".startswith(f"{one}/") for one in held))
    is_absent = isinstance(error, ModuleNotFoundError) and error.name in lacks
    return is_absent or any(file.startswith(tuple(job.skipped_if_broken)) for file in others)


def _outcome(error: BaseException, job: Job) -> Raised:
    if isinstance(error, WrongResult):
        return "wrong-result"
    if isinstance(error, SystemExit):
        return "silent-exit" if error.code in (None, 0) else "error"
    frames = traceback.extract_tb(error.__traceback__)
    file = frames[-1].filename if frames else ""
    # The suite's workloads share helpers, which decline for them.
    is_own = file == job.path or (not job.summarises_answers and os.path.dirname(file) == os.path.dirname(job.path))
    declined = isinstance(error, NotImplementedError) and is_own
    is_newer = is_own and _asks_for_what_the_commit_lacks(error, job)
    return "unsupported" if declined or is_newer or isinstance(error, Unsupported) or _lacks_api(error) else "error"


def _asks_for_what_the_commit_lacks(error: BaseException, job: Job) -> bool:
    found = re.match(r"module '([\w.]+)' has no attribute", str(error)) if isinstance(error, AttributeError) else None
    file = getattr(sys.modules.get(found[1]), "__file__", None) if found else None
    return bool(job.project and file and file.startswith(job.project.folder))


def _lacks_api(error: BaseException) -> bool:
    if isinstance(error, (AttributeError, ImportError)):
        return bool(_MISSING_API.search(str(error)))
    if isinstance(error, TypeError) and (found := _MISSING_ARGUMENT.search(str(error))):
        import jax

        # An older pure_callback hands arguments that it does not know to the host function.
        return "vmap_method" in str(error) or any(
            hasattr(module, found.group(1)) for module in (jax, jax.numpy, jax.lax)
        )
    return False
