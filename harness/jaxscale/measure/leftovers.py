"""The files that launches leave behind, and that a later launch may find in place of doing its own work."""

import contextlib
import json
import os
import re
from collections.abc import Iterable

import platformdirs

from jaxscale.common.cache import own_folder
from jaxscale.common.privacy import digest
from jaxscale.common.trees import stamp
from jaxscale.model.cases import CaseId

_MOST_REMEMBERED = 1000
_COMPILED = re.compile(r"-[0-9a-f]{64}(-cache|-atime)?$|/\.lockfile$|/__pycache__/")  # JAX's cache has its own verdict


class Leftovers:
    """Those of earlier runs in this folder are remembered too, for as long as they stay as a launch left them."""

    def __init__(self) -> None:
        self._record = own_folder("resume") / f"left-{digest(os.getcwd())}.json"
        self._writers: dict[str, CaseId | None] = {}
        with contextlib.suppress(OSError, ValueError):
            remembered = json.loads(self._record.read_text())
            self._writers = {path: None for path, known in remembered.items() if stamp(path) == tuple(known)}

    def __contains__(self, path: str) -> bool:
        return path in self._writers

    def add(self, paths: Iterable[str], case: CaseId) -> None:
        """Libraries keep fonts, models and compiled code in the user's cache folder, which spares no work of theirs."""
        shared, commits = f"{platformdirs.user_cache_path()}/", f"{own_folder('checkouts')}/"
        own = (path for path in paths if path.startswith(commits) or not path.startswith(shared))
        if files := [path for path in own if os.path.isfile(path) and not _COMPILED.search(path)]:
            self._writers |= dict.fromkeys(files, case)
            stamps = {path: known for path in list(self._writers)[-_MOST_REMEMBERED:] if (known := stamp(path))}
            with contextlib.suppress(OSError):
                self._record.parent.mkdir(parents=True, exist_ok=True)
                self._record.write_text(json.dumps(stamps))

    def found_by(self, case: CaseId, relied_on: Iterable[str]) -> list[str]:
        """A call's set-up is not timed, so it may reuse what it made. It may not reuse what another variant made."""
        writers = {path: self._writers[path] for path in relied_on if path in self._writers}
        return [path for path, one in writers.items() if case.is_program or (one and one.variants != case.variants)]
