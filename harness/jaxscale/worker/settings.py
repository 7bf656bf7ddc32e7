"""Give a rank the launch's variables, which a launcher may not forward to other hosts."""

from __future__ import annotations

import json
import os
import sys

from jaxscale.bind import THREAD_VARIABLES

FILE = "variables.json"
_RESTARTED = "JAXSCALE_RESTARTED"


def restart_with_them(folder: str) -> None:
    """Some are read only as Python starts, so it starts again, once. An inherited one yields to the launcher's own."""
    required, inherited = _read(folder)
    wanted = {**inherited, **os.environ, **required}
    if not os.environ.pop(_RESTARTED, None) and wanted != dict(os.environ):
        os.execve(sys.executable, [sys.executable, *sys.argv], {**wanted, _RESTARTED: "1"})


def missed(folder: str) -> list[str]:
    return sorted(name for name, value in _read(folder)[0].items() if os.environ.get(name) != value)


def unasked(folder: str) -> dict[str, str]:
    required, inherited = _read(folder)
    own = {name: os.environ[name] for name in THREAD_VARIABLES if name in os.environ}
    return dict(own.items() - {**inherited, **required}.items())


def _read(folder: str) -> list[dict[str, str]]:
    with open(os.path.join(folder, FILE)) as file:
        return list(json.load(file))
