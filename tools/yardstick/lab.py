"""The workload of every program, composed from the traits in its `recipe.json`. It is copied beside that file."""

import itertools
import json
import multiprocessing
import os
import queue
import random
import sqlite3
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

Part = Callable[[int], Any]  # of a step, given the number of its call
HERE = Path(__file__).parent
_CALLS_OF_A_DRIFT = 100  # over which a drift has its planted size


def make(value: int = 0) -> Callable[[], Any]:
    """`value` is the variant or the size."""
    recipe = json.loads((HERE / "recipe.json").read_text())
    traits, cost_s = recipe["traits"], recipe["cost_ms"] / 1000
    world = __import__("mpi4py.MPI").MPI.COMM_WORLD if "ranks" in traits else None
    child = _Child() if "child" in traits else None  # forked before JAX starts its threads
    side = {"variant": value, "size": 1, "devices": jax.device_count() - 1, "ranks": world and world.size - 1}
    change = recipe["change"] if side.get(recipe["axis"], int((HERE / "side.txt").read_text())) else None
    if recipe["axis"] == "size":
        cost_s *= (value / 8) ** (2 if change else 1)

    def grown(trait: str, usual_s: float) -> float:
        """A trait's seconds a call, with whatever the planted change adds through it."""
        return float(usual_s + (recipe["factor"] - 1) * cost_s * (change == trait))

    period, wait_s = recipe["period"], grown("slower", cost_s)
    parts: list[Part] = [lambda _: time.sleep(wait_s)]
    makers: dict[str, Callable[[], Part]] = {
        "stalls": lambda: _stalls(period, grown("stalls", recipe["usual_share"] * cost_s)),
        "recompiles": lambda: _recompiles(2 if change == "recompiles" else 40),
        "drift": lambda: _drift(grown("drift", recipe["usual_share"] * cost_s)),
        "growth": lambda: _growth(1_000_000 if change == "growth" else 100_000),
        "loader": lambda: _loader(grown("loader", cost_s) if change == "loader" else cost_s / 4),
        "child": lambda: _asking(child, grown("child", 0.0)),
        "pending": lambda: _pending(12 if change == "pending" else 1),
        "files": lambda: _files(grown("files", 0.0), world.rank if world else 0),
        "donation": _donation,
        "mesh": _mesh,
        "ranks": lambda: lambda _: world and world.allreduce(1),
    }
    parts += [makers[trait]() for trait in traits if trait in makers]
    numbers, double, ones = itertools.count(1), jax.jit(lambda x: 2 * x), np.ones(8, np.float32)

    def step() -> Any:
        number = next(numbers)
        for part in parts:
            part(number)
        scale = 1.5 if change == "answer" else np.nan if change == "nan" and number > 3 else 1.0
        loss = scale + (random.gauss(0, 1e-3) if "noise" in traits else 0.0)
        return {"loss": np.float32(loss), "state": None if "pending" in traits else double(ones)}

    return step


def _stalls(period: int, average_s: float) -> Part:
    return lambda number: None if number % period else time.sleep(period * average_s)


def _recompiles(period: int) -> Part:
    total = jax.jit(lambda x: jax.numpy.tanh(x).sum())
    return lambda number: total(np.ones(1 if number % period else 1 + number, np.float32))


def _drift(average_s: float) -> Part:
    return lambda number: time.sleep(2 * average_s * number / _CALLS_OF_A_DRIFT)


def _growth(size: int) -> Part:
    history: list[bytes] = []
    return lambda _: history.append(b"x" * size)


def _loader(read_s: float) -> Part:
    batches: queue.Queue[None] = queue.Queue(2)

    def load() -> None:
        while True:
            time.sleep(read_s)
            batches.put(None)

    threading.Thread(target=load, daemon=True).start()
    return lambda _: batches.get()


class _Child:
    """A process that does a part of each step."""

    def __init__(self) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        if not os.fork():
            self.pipe.close()
            try:
                while True:
                    time.sleep(theirs.recv())
                    theirs.send(None)
            finally:
                os._exit(0)


def _asking(child: Any, seconds: float) -> Part:
    return lambda _: (child.pipe.send(seconds), child.pipe.recv())


def _pending(size: int) -> Part:
    """Real work, whose result nobody waits for."""
    iterate = jax.jit(lambda x: jax.lax.fori_loop(0, 10 * size, lambda _, x: jax.numpy.sin(x) + 0.1, x))
    state = [jax.numpy.ones(20_000)]
    return lambda _: state.append(iterate(state.pop()))


def _files(seconds: float, rank: int) -> Part:
    """The set-up writes the data, and each call costs what it reads back."""
    with sqlite3.connect(f"data-{rank}.db") as database:
        database.executescript(f"drop table if exists costs; create table costs as select {seconds}")
    return lambda _: time.sleep(database.execute("select * from costs").fetchone()[0])


def _donation() -> Part:
    update, state = jax.jit(lambda x: x + 1, donate_argnums=0), [jax.numpy.zeros(1000)]
    return lambda _: state.append(update(state.pop()))


def _mesh() -> Part:
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("rows",))
    rows = jax.device_put(np.ones((8, 8)), jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("rows")))
    double = jax.jit(lambda x: 2 * x)
    return lambda _: double(rows)
