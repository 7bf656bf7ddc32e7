"""Let the environment's own pytest collect, set up and run benchmarks, and time them in its plugins' place."""

from __future__ import annotations

import os

from jaxscale.worker import faults
from jaxscale.worker.channel import Channel
from jaxscale.worker.drivers.cases import Cases
from jaxscale.worker.phases import Phase


def drive(channel: Channel) -> None:
    job, cases = channel.job, Cases(channel)
    own = os.path.join(channel.folder, f"pytest-{channel.rank}")
    options = ["-qq", "--capture=no", "--tb=short", f"--basetemp={own}", "-o", f"cache_dir={own}-cache"]
    options += ["--maxfail=0", "--continue-on-collection-errors"]
    if job.edits:
        options.append("--assert=plain")  # to rewrite assertions, pytest would read the files itself
    try:
        import pytest

        from jaxscale.worker.drivers.pytest_plugin import Plugin

        plugin = Plugin(channel, cases)
        status = pytest.main([*options, *job.argv, *(job.files_to_list or [job.path])], plugins=[plugin])
        if channel.phase is Phase.IMPORT:
            raise plugin.obstacle or faults.BadInput(f"pytest ended with status {int(status)} before it ran anything")
    except BaseException as error:
        faults.report(channel, error)
        os._exit(1)
