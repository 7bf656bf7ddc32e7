"""Programs that follow the manual of commit c475427 keep working: what the API returns, and the JSON."""

import json

import jaxscale
import pytest

from support import NEW, ROOT, commit, measured, write

pytestmark = pytest.mark.long

RELEASED = json.loads((ROOT / "tests/data/released-interface.json").read_text())
STEP = "import time\ndef build(n=1):\n    return (lambda: time.sleep({} * n)), ()"
PLAN = """
    import jax, numpy
    from jax.sharding import Mesh, NamedSharding, PartitionSpec
    def build():
        rows = NamedSharding(Mesh(numpy.array(jax.devices()), ("x",)), PartitionSpec("x"))
        return jax.jit(jax.numpy.sort), (jax.ShapeDtypeStruct((1 << 20,), "float32", sharding=rows),)
"""
APP = """
    import os, time, jax, numpy
    def build():
        new = jax.__version__ == "0.4.26"
        pause = 0.03 if new and not os.environ.get("FIX") else 0.002
        return (lambda: (time.sleep(pause), numpy.full(3, 1.0 + new))[1]), ()
"""


def test_the_api_returns_what_it_did():
    result = jaxscale.run(write("app.py", "1 / 0"), jax=[NEW], devices=[1], with_=(), env={"A": "1"}, timeout=60)
    (finding,), (case,) = result.problems, result.cases
    assert (type(result), type(finding), type(case)) == (jaxscale.Result, jaxscale.Finding, jaxscale.CaseSummary)
    assert (finding.kind, finding.axis, finding.from_, finding.to, finding.is_problem) == (
        "failure",
        "jax",
        NEW,
        NEW,
        True,
    )
    assert (finding.case.environment, case.outcome, result.schema) == (NEW, "error", 1)
    with pytest.raises(jaxscale.UsageError):
        jaxscale.run("missing.py")


def typed_paths(value, path=""):
    """Every place in a JSON value, with the type that it holds."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from typed_paths(inner, f"{path}.{key}".lstrip("."))
    elif isinstance(value, list):
        for inner in value:
            yield from typed_paths(inner, path)
    yield f"{path} {'number' if type(value) in (int, float) else type(value).__name__}"


COMMANDS = {
    "fails": f"run fails.py --jax {NEW} --env LOGIN=a1b2c3 -- --steps 3",
    "plan": f"run plan.py:build --jax {NEW} --compile-only --devices 1,4 --scaling split",
    "commits": f"run bench.py:build --jax {NEW} --commits HEAD~1,HEAD --metric run",
    "size": f"run step.py:build --jax {NEW} --size n=1,2,4 --growth 0.2 --metric run",
    "bisect": "bisect app.py:build --jax 0.4.25..0.4.26 --env BATCH=64 --metric run",
    "explain": "explain app.py:build --jax 0.4.25,0.4.26 --cure FIX=1 --cure OTHER=1 --metric run",
}


@pytest.mark.parametrize("name", COMMANDS)
def test_the_json_has_every_field_with_its_type(name):
    commit("One", app=APP, plan=PLAN, fails="print('said')\n1 / 0", step=STEP.format(0.002))
    commit("Two", bench="import step\ndef build():\n    return step.build()", step=STEP.format(0.008))
    result = measured(f"jaxscale {COMMANDS[name]}", 1, env={"OMP_NUM_THREADS": "2"})  # for a warning
    assert set(RELEASED["json"][name]) - set(typed_paths(result)) == set()
