"""The `jaxscale` command. Each subcommand imports what it needs when it runs, which keeps `--help` quick."""

import sys
import traceback
from typing import Annotated

import typer

from jaxscale.common.errors import UsageError
from jaxscale.common.progress import say, show
from jaxscale.frontends.cli import housekeeping, measuring

app = typer.Typer(
    help="Find, explain and cure slowdowns and crashes of JAX programs across devices, MPI ranks and JAX releases.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    measuring.run,
    measuring.explain,
    measuring.bisect,
    housekeeping.report,
    housekeeping.init,
    housekeeping.releases,
    housekeeping.doctor,
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        show(f"jaxscale {version('jaxscale')}")
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def run_command() -> None:
    try:
        app(prog_name="jaxscale")
    except (UsageError, OSError) as error:
        say(f"jaxscale: {error}")
        sys.exit(2)
    except Exception:
        # Python's own status for this is 1, which would read as a finding.
        for line in traceback.format_exc().splitlines():
            say(line)
        sys.exit(2)
