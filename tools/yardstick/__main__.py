"""python -m tools.yardstick FIRST COUNT: score jaxscale on the programs of so many seeds.

Truths and answers are kept in the output folder, so an interrupted run goes on where it stopped.
"""

import argparse
import functools
import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from jaxscale.environments.build import release_environment
from jaxscale.environments.machine import hardware
from jaxscale.environments.select import find
from jaxscale.model.environments import Environment

from tools.workbench import CURRENT, released
from tools.yardstick.programs import Program, program_of, write_with_history
from tools.yardstick.score import APART, CLEAR, FOUND, Score, score, table
from tools.yardstick.truth import Truth, plain_runs


def answer_of(program: Program, bin: Path, release: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        write_with_history(program, folder := Path(name, "project"))
        command = [str(bin / "jaxscale"), "run", *program.arguments(), "--jax", release, "--json"]
        variables = os.environ | {"JAXSCALE_LOCK": f"{name}/lock"}  # lanes do not wait for each other
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, input="")
    return json.loads(done.stdout) if done.stdout.startswith("{") else {"said": done.stderr[-500:]}


def kept(path: Path, make: Callable[[], Any]) -> Any:
    if not path.exists():
        path.write_text(json.dumps(make()))
    return json.loads(path.read_text())


def scored(
    seed: int, environment: Environment, out: Path, *, of_the_released: bool = False, again: bool = False
) -> Score:
    """`again` takes the plain runs anew."""
    program, bin = program_of(seed), released() if of_the_released else CURRENT
    path = out / f"{seed}-truth{'-again' if again else ''}.json"
    runs = kept(path, lambda: plain_runs(program, environment.python, environment.bytecode))
    name = "released" if of_the_released else "answer"
    found = score(
        Truth(program, runs), kept(out / f"{seed}-{name}.json", lambda: answer_of(program, bin, environment.jax))
    )
    if found.outcome not in (FOUND, CLEAR) or found.is_ratio_off:
        print(found, program, flush=True)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int)
    parser.add_argument("--jax", default="0.4.31", help="the release to run on")
    parser.add_argument("--out", type=Path, default=Path(".jaxscale/yardstick"))
    parser.add_argument("--lanes", type=int, default=1, help="programs at a time, which then disturb each other")
    parser.add_argument("--released", action="store_true", help="score the released commit instead")
    args = parser.parse_args()
    environment, out = release_environment(find(args.jax)), args.out / args.jax
    out.mkdir(parents=True, exist_ok=True)
    if args.released:
        released()
    print(hardware().name, flush=True)
    each = functools.partial(scored, environment=environment, out=out, of_the_released=args.released)
    with ThreadPoolExecutor(args.lanes) as lanes:
        scores = list(lanes.map(each, range(args.first, args.first + args.count)))
    if args.lanes > 1:  # the other lanes disturb a plain run too, so one that disagrees gets the machine to itself
        scores = [each(one.seed, again=True) if one.outcome == APART else one for one in scores]
    print(table(scores))


if __name__ == "__main__":
    main()
