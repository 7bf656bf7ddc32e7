"""Give Typer the options that run, explain and bisect share."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxscale.model.request import OPTIONS, Option


def _annotation(option: Option, kind: Any = str) -> Any:
    """Typer only collects the words. The option's own reader makes sense of them."""
    flag, *takes = option.usage.split()
    kind = list[str] if "..." in takes else kind if takes else bool
    shown = typer.Option(flag, metavar=takes[0] if takes else None, help=option.help, show_default=False)
    return Annotated[kind | None, shown]


if TYPE_CHECKING:
    Python = list[str] | None
    With = list[str] | None
    Mpi = str | None
    Launcher = str | None
    Results = Path | None
else:  # the commands that measure nothing take these too
    Python, With, Mpi, Launcher = (_annotation(OPTIONS[field]) for field in ("python", "extras", "mpi", "launcher"))
    Results = _annotation(OPTIONS["results"], Path)

_TARGET = (
    "FILE.py or FILE.ipynb, a whole program; FILE.py:NAME, where NAME() returns (fn, args); PATH[::NAME], "
    "pytest or asv benchmarks; or a glob over the suite."
)
_SHARED = {
    "target": Annotated[
        list[str] | None, typer.Argument(metavar="[TARGET] [-- ARGS]", help=_TARGET, show_default=False)
    ],
    **{option.keyword: _annotation(option) for option in OPTIONS.values()},
    "verbose": Annotated[
        bool | None,
        typer.Option("--verbose", "-v", help="List every launch, case and collective, and what was ruled out."),
    ],
    "list_only": _annotation(Option("--list", "Print the cases that would be measured, and measure nothing.")),
    "json": _annotation(Option("--json", "Print one JSON object instead of a table.")),
    "markdown": _annotation(Option("--markdown FILE", "Append a Markdown summary to this file."), Path),
}


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Typer reads options from a signature, so this puts the shared ones in place of the command's `**given`."""
    own = [one for one in signature(command).parameters.values() if one.kind != Parameter.VAR_KEYWORD]
    shared = [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind) for name, kind in _SHARED.items()]
    vars(command)["__signature__"] = Signature([*shared, *own])
    command.__annotations__ |= _SHARED
    return command
