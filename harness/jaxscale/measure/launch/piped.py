"""Give every launch the input that was piped into jaxscale, as a plain run would have had it."""

import contextlib
import os
import select
import shutil
import stat
import tempfile
from collections.abc import Iterator
from typing import IO

from jaxscale.common.progress import say
from jaxscale.model.cases import Case


class PipedInput:
    """A pipe may never close, or be meant for the shell's own loop, so it is read only once a program reads its own."""

    def __init__(self) -> None:
        self._copy: IO[bytes] | None = None
        self.has_just_arrived = False  # the latest launch wanted it, and must be made again

    @contextlib.contextmanager
    def for_a_launch(self, case: Case) -> Iterator[IO[bytes]]:
        self.has_just_arrived = False
        is_wanted = case.id.is_program and not self._copy and _is_redirected()
        if is_wanted and case.launcher.kind != "local" and select.select([0], [], [], 0)[0]:
            self._keep_a_copy()  # a launcher reads ahead, whether or not its ranks do
        elif is_wanted and case.launcher.kind == "local":
            reading, writing = os.pipe()
            os.write(writing, b"\n")
            os.close(writing)
            with open(reading, "rb") as bait:
                yield bait
                if not bait.read():
                    self._keep_a_copy()
                    self.has_just_arrived = True
            return
        with open(self._copy.name if self._copy and case.id.is_program else os.devnull, "rb") as source:
            yield source

    def _keep_a_copy(self) -> None:
        self._copy = tempfile.NamedTemporaryFile(prefix="jaxscale-input-")  # noqa: SIM115
        with open(0, "rb", closefd=False) as source:
            if not select.select([0], [], [], 0)[0]:
                say("the program reads its standard input, so waiting for that to end")
            shutil.copyfileobj(source, self._copy)
        self._copy.flush()


def _is_redirected() -> bool:
    try:
        mode = os.fstat(0).st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISREG(mode)


PIPED = PipedInput()  # a process has one standard input
