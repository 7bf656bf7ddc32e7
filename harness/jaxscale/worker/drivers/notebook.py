"""Run a notebook's cells in IPython's own shell, as Jupyter would, but with no window for plots."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

from IPython.core.compilerop import CachingCompiler
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from jaxscale.worker.protocol import INSTALLS


def runner_of(path: str, cells: list[tuple[int, str]], may_raise: list[int], folder: str) -> Callable[[], None]:
    """The shell starts now, so that this is no part of the notebook's time. `folder` is for IPython's own files."""
    os.environ.setdefault("MPLBACKEND", "Agg")
    os.chdir(os.path.dirname(path))
    config = Config({"HistoryManager": {"enabled": False}})
    shell = _Shell.instance(config=config, ipython_dir=os.path.join(folder, "ipython"), compiler_class=_Compiler)
    shell.take_over_magics()
    shell.run_cell("None")

    def run() -> None:
        for number, code in cells:
            shell.compile.cell_name = f"{path}, cell {number}"
            blank_lines = re.match(r"\s*\n|", code)[0].count("\n")  # type: ignore[index]
            # IPython drops leading blank lines, which would shift every line's number.
            text = code if code.lstrip().startswith("%%") else "#\n" * blank_lines + code.split("\n", blank_lines)[-1]
            result = shell.run_cell(text, store_history=True)
            if number not in may_raise:
                result.raise_error()

    return run


class _Compiler(CachingCompiler):  # type: ignore[misc]
    cell_name = "<cell>"

    def get_code_name(self, raw_code: str, transformed_code: str, number: int) -> str:
        return self.cell_name

    def format_code_name(self, name: str) -> None:
        return None


class _Shell(InteractiveShell):  # type: ignore[misc]
    def init_virtualenv(self) -> None:
        """The environment under test gets no packages from whichever one is active."""

    def showtraceback(self, *args: Any, **kwargs: Any) -> None:
        """The error is raised again, and reported like any program's."""

    def enable_gui(self, gui: Any = None) -> None:
        """There is no window."""

    def system(self, command: str) -> None:
        """The environment under test stays as it is."""
        if not re.search(INSTALLS, command):
            self.system_raw(command)

    def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> Any:
        return super().getoutput("true" if re.search(INSTALLS, cmd) else cmd, split, depth + 1)

    def run_cell_magic(self, magic_name: str, line: str, cell: str) -> Any:
        if magic_name in ("bash", "sh", "script", "system", "sx", "!"):
            cell = re.sub(rf"(?m)^.*{INSTALLS}(.*\\\n)*.*", "true", cell)
        return super().run_cell_magic(magic_name, line, cell)

    def take_over_magics(self) -> None:
        timeit = self.find_line_magic("timeit")

        def once(line: str = "", cell: str | None = None, local_ns: Any = None) -> Any:
            """`%timeit` would repeat its code for a fixed time, and so hide any change."""
            options = re.match(r"(\s*(-[nrpv] ?\w+|-[oqtc]+)(?=\s|$))*", line)[0]  # type: ignore[index]
            kept = re.sub(r"-[nr] ?\w+", "", options)
            return timeit(f"-n1 -r1 {kept} {line[len(options) :]}", cell, local_ns)

        vars(once).update(vars(timeit))  # how IPython is to pass its arguments
        self.register_magic_function(once, "line_cell", "timeit")
        for name in ("matplotlib", "pip", "conda", "mamba", "micromamba", "uv"):
            self.register_magic_function(lambda line: None, "line", name)
