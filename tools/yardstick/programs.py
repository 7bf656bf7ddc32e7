"""Choose a program's traits, its planted change, its form and its axis from a seed, and write its files."""

import json
import math
import os
import random
import shutil
import subprocess
from dataclasses import asdict, dataclass, replace
from pathlib import Path

FORMS = ("function", "function", "script", "pytest", "asv", "notebook")
AXES = ("variant", "variant", "variant", "commit", "commit", "size", "devices", "ranks")
TRAITS = ("stalls", "recompiles", "drift", "growth", "loader", "child", "pending", "files", "donation", "mesh", "ranks")
SIZES = (4, 8, 16)
_CHANGES_OF_TIME = ("slower", "stalls", "loader", "child", "files")
_OTHER_CHANGES = ("recompiles", "drift", "pending", "growth", "answer", "nan")
_SCRIPT = """import os
import jax, lab
step = lab.make(int(os.environ.get("VALUE", 0)))
for _ in range(120):
    result = jax.block_until_ready(step())
print("final loss", result["loss"])
"""
_FILES = {
    "function": ("work.py", "import lab\ndef build(value=0):\n    return lab.make(value), ()\n"),
    "script": ("app.py", _SCRIPT),
    "pytest": (
        "tests/test_speed.py",
        "import lab, pytest\n@pytest.mark.parametrize('value', [0])\n"
        "def test_step(benchmark, value):\n    benchmark(lab.make(value))\n",
    ),
    "asv": (
        "benchmarks/bench_step.py",
        "import functools, lab\nmake = functools.cache(lab.make)\nclass Step:\n"
        "    params, param_names = [0], ['value']\n"
        "    def setup(self, value):\n        self.step = make(value)\n"
        "    def time_step(self, value):\n        return self.step()\n",
    ),
    "notebook": ("app.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": _SCRIPT}]})),
}


@dataclass(frozen=True)
class Program:
    """`change` names what the second side does differently, if anything."""

    seed: int
    form: str
    axis: str
    traits: tuple[str, ...]
    change: str | None
    factor: float
    cost_ms: float
    period: int  # of its slow calls
    usual_share: float  # of a call's cost, which slow calls or drift add on both sides

    @property
    def is_whole(self) -> bool:
        return self.form in ("script", "notebook")

    def counts(self, side: int) -> tuple[int, int]:
        """Its devices and ranks."""
        devices = 1 + (side if self.axis == "devices" else "mesh" in self.traits)
        return devices, 1 + (side if self.axis == "ranks" else "ranks" in self.traits)

    @property
    def fair_ratio(self) -> float:
        """How much slower its second side may be because more workers share this machine's cores."""
        before, after = (max(math.prod(self.counts(side)) / len(os.sched_getaffinity(0)), 1) for side in (0, 1))
        return after / before

    def value(self, side: int) -> int:
        return SIZES[-side] if self.axis == "size" else side if self.axis == "variant" else 0

    def arguments(self) -> list[str]:
        """What a user would type after `jaxscale run`."""
        words = [_FILES[self.form][0] + (":build" if self.form == "function" else "")]
        for option, *counts in zip(("--devices", "--ranks"), self.counts(0), self.counts(1), strict=True):
            words += [option, ",".join(map(str, dict.fromkeys(counts)))]
        if self.axis == "commit":
            return [*words, "--commits", "HEAD~1,HEAD"]
        if self.axis == "variant":
            words += ["--vary", "value=0,1"]
        elif self.axis == "size":
            words += ["--size", f"value={','.join(map(str, SIZES))}"]
        return [*words, "--env", "VALUE={value}"] if self.is_whole and self.axis in ("variant", "size") else words


def program_of(seed: int) -> Program:
    choose = random.Random(seed)
    form, axis = choose.choice(FORMS), choose.choice(AXES)
    traits = {*choose.sample((*TRAITS, "noise"), choose.randint(0, 2)), {"devices": "mesh", "ranks": "ranks"}.get(axis)}
    changes: tuple[str, ...] = ("square",) if axis == "size" else _CHANGES_OF_TIME
    if axis in ("variant", "commit"):  # a whole program has no answer but what it prints
        changes += tuple(one for one in _OTHER_CHANGES if one != "answer" or form not in ("script", "notebook"))
    change = choose.choice(changes) if choose.random() < 0.5 else None
    # Along a count, jaxscale reports only what is 3x beyond the fair share.
    factor = choose.uniform(7, 9) if axis in ("devices", "ranks") else choose.uniform(1.8, 3.5)
    chosen = tuple(trait for trait in (*TRAITS, "noise") if trait in traits or trait == change)
    usual_share = choose.uniform(0.1, 0.3) if change not in traits or choose.random() < 0.5 else 0.0
    cost_ms, period = choose.uniform(3, 6), choose.choice((4, 5, 10, 20, 40))
    program = Program(seed, form, axis, chosen, change, factor, cost_ms, period, usual_share)
    return replace(program, factor=factor * program.fair_ratio)


def write(program: Program, folder: Path, side: int = 0) -> None:
    name, text = _FILES[program.form]
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)
    (folder / "recipe.json").write_text(json.dumps(asdict(program)))
    (folder / "side.txt").write_text(str(side))
    shutil.copy(Path(__file__).with_name("lab.py"), folder)


def write_with_history(program: Program, folder: Path) -> None:
    """Along commits, the second side is the second commit."""
    git = ("git", "-c", "user.name=yardstick", "-c", "user.email=yardstick@example.org")
    for side in (0, 1) if program.axis == "commit" else (0,):
        write(program, folder, side)
        for words in (("init", "-q"), ("add", "."), ("commit", "-qm", f"Side {side}")):
            subprocess.run([*git, *words], cwd=folder, check=True, capture_output=True)
