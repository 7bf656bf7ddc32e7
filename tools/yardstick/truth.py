"""What plain runs show of a program: two of each side, in the order A B B A."""

import json
import math
import os
import subprocess
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

from tools.yardstick.programs import SIZES, Program, write

Run = dict[str, Any]
AGREES_WITHIN = 1.15
_CALLS = 120  # a whole number of periods
_CALLS_WITH_A_DRIFT = 280
_ONE_AT_A_TIME = threading.Lock()


def plain_runs(program: Program, python: Path, bytecode: Path) -> list[list[Run]]:
    """By side."""
    runs: list[list[Run]] = [[], []]
    calls = 0 if program.is_whole else _CALLS_WITH_A_DRIFT if "drift" in program.traits else _CALLS
    for side in (0, 1, 1, 0):
        (devices, ranks), value = program.counts(side), str(program.value(side))
        launcher = [str(python.with_name("mpiexec")), "-n", str(ranks)] if ranks > 1 else []
        variables = {
            "XLA_FLAGS": f"--xla_force_host_platform_device_count={devices}",
            "JAX_PLATFORMS": "cpu",
            "PYTHONPYCACHEPREFIX": str(bytecode),
            "PYTHONDONTWRITEBYTECODE": "",
            "VALUE": value,
        }
        with _ONE_AT_A_TIME, tempfile.TemporaryDirectory() as folder:
            write(program, Path(folder), side)
            command = [*launcher, str(python), str(Path(__file__).with_name("plain.py")), value, str(calls)]
            printed = subprocess.check_output(command, cwd=folder, env=os.environ | variables, stderr=subprocess.PIPE)
        runs[side].append(json.loads(printed))
    return runs


@dataclass(frozen=True)
class Truth:
    program: Program
    runs: list[list[Run]]

    def ratio(self, calls: int | None = None) -> float:
        """Over the first so many calls, where it depends on their number."""
        before, after = (geometric_mean(fmean(run["times"][:calls]) for run in side) for side in self.runs)
        return after / before

    @property
    def agrees(self) -> bool:
        totals = [[sum(run["times"]) for run in side] for side in self.runs]
        return all(max(side) <= AGREES_WITHIN * min(side) for side in totals)

    @property
    def faults(self) -> set[str]:
        """What must be reported: "time", "memory" or "answer"."""
        before, after = (side[0] for side in self.runs)
        span = SIZES[-1] / SIZES[0]
        blow_up = 3.0 * self.program.fair_ratio
        least_ratio = {"size": span**1.6, "devices": blow_up, "ranks": blow_up}.get(self.program.axis, 1.5)
        shown = {
            "time": self.ratio() >= least_ratio,
            "memory": after["memory"] - before["memory"] >= 64e6 and self.program.change == "growth",
            "answer": not math.isclose(before["loss"], after["loss"], rel_tol=0.1),
        }
        return {name for name, is_shown in shown.items() if is_shown}
