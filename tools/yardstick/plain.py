"""Run one side of a program as its user would, in the current folder, and print what that shows.

This is the truth, so it shares no code with jaxscale: python plain.py VALUE CALLS
"""

import contextlib
import io
import json
import resource
import runpy
import sys
import time
from pathlib import Path
from typing import Any

import jax

sys.path.insert(0, ".")


def settle(result: Any) -> None:
    jax.block_until_ready([result, *jax.live_arrays()])


def whole_program() -> tuple[list[float], Any]:
    """Its one time is all of it but the libraries' imports."""
    began = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        if Path("app.py").exists():
            names = runpy.run_path("app.py")
        else:
            exec(json.loads(Path("app.ipynb").read_text())["cells"][0]["source"], names := {})
    settle(names["result"])
    return [time.perf_counter() - began], names["result"]


def loop(value: int, calls: int) -> tuple[list[float], Any]:
    step, times = __import__("lab").make(value), []
    for _ in range(calls + 2):
        began = time.perf_counter()
        settle(result := step())
        times.append(time.perf_counter() - began)
    return times[2:], result


if __name__ == "__main__":
    has_ranks = "ranks" in json.loads(Path("recipe.json").read_text())["traits"]
    rank = __import__("mpi4py.MPI").MPI.COMM_WORLD.rank if has_ranks else 0
    times, result = loop(int(sys.argv[1]), int(sys.argv[2])) if int(sys.argv[2]) else whole_program()
    memory = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if rank == 0:
        print(json.dumps({"times": times, "loss": float(result["loss"]), "memory": memory}))
