"""What a command must have seen before it passes."""

import json
from pathlib import Path

import jaxscale
import pytest

from support import NEW, OLD, command, refusal, write

pytestmark = pytest.mark.long


def test_where_nothing_can_be_measured_the_python_gate_fails_too():
    write("app.py", "import jax\njax.no_such_function")
    result = jaxscale.run("app.py", jax=NEW, devices=[1, 2])
    assert (result.status, [one.kind for one in result.problems], result.findings) == (2, ["not-measured"], ())
    assert {one.state for one in result.verdicts} == {"not-measured"}


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("product.ipynb", '{"cells": [], "nbformat": 4}', "has no code cells"),
        ("settings.json", '{"steps": 3}', "not a Python program"),
        ("job.sh", "#!/bin/sh\npython app.py --steps 3", "not a Python program"),
        ("test_speed.py", "import jax\ndef test_product():\n jax.devices()", "test_speed.py:FUNCTION"),
        ("named.py", "import jax\nargs = [jax.numpy.ones(3)]\ndef work():\n return abs, args", "type named.py:work"),
        ("work.py", "import jax\nx = jax.numpy.ones(3)\ndef make():\n return abs, (x,)", "type work.py:make"),
    ],
)
def test_a_file_that_would_do_nothing_is_refused(name, text, advice):
    assert advice in refusal(f"jaxscale run {write(name, text)} --ranks 1,2 --jax {NEW}")


def test_a_program_that_does_no_work_is_not_measured():
    write("app.py", "def main():\n print('never called')")
    done = command(f"jaxscale run app.py --jax {NEW},{NEW}", 2)
    assert ("no work worth timing" in done.stderr, "app.py:FUNCTION" in done.stderr) == (True, True)
    assert done.stdout.splitlines()[-1].startswith(
        f"could not measure; 1 comparison (jax {NEW}, {NEW}): 1 not measured"
    )


def test_a_call_that_does_no_work_is_said_to():
    write("app.py", "def build():\n done = sum(range(10**6))\n return (lambda: done), ()")
    assert "no work worth timing" in jaxscale.run("app.py:build", jax=NEW).warnings[0]
    write("app.py", "def build():\n return (lambda: (n for n in range(9))), ()")
    assert "returns a generator" in refusal(f"jaxscale run app.py:build --jax {NEW}")


def test_a_changed_answer_comes_first_and_fails_only_a_stricter_gate():
    write(
        "app.py",
        f"""
        import time, jax, numpy
        def build():
            new = jax.__version__ == "{NEW}"
            return (lambda: (time.sleep(0.002 if new else 0.02), numpy.full(3, 1.0 + new))[1]), ()
        """,
    )
    done = command(f"jaxscale run app.py:build --jax {NEW},{OLD} --markdown summary.md", 1)
    for text in (done.stdout, Path("summary.md").read_text()):
        assert text.index("changed answer") < text.index("regression")
    done = command(f"jaxscale run app.py:build --jax {OLD},{NEW} --json --fail-on 'changed answer'", 1)
    assert {one["kind"] for one in json.loads(done.stdout)["findings"]} - {"improvement", "inconclusive"} >= {
        "changed-answer"
    }
    assert "choose from" in refusal("jaxscale run app.py:build --fail-on slowdown")
