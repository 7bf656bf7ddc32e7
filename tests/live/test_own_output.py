"""Programs whose launches find what an earlier one left."""

from pathlib import Path

import jaxscale
import pytest

from simulation import verdict_on
from support import NEW, OLD, launch_once, refusal, write

pytestmark = pytest.mark.long

RESUMES = """
    import os, time, jax
    step = int(open("ckpt.txt").read()) if os.path.exists("ckpt.txt") else 0
    for step in range(step, 4):
        time.sleep(0.25 if jax.__version__ == "{slow}" else 0.05)
        open("ckpt.txt", "w").write(str(step + 1))
"""


def test_a_program_that_resumes_from_its_checkpoint_is_caught_and_can_start_clean():
    write("app.py", RESUMES.format(slow=NEW))
    message = refusal(f"jaxscale run app.py --jax {OLD},{NEW}")
    assert ("own output" in message, " ckpt.txt" in message, "--prepare" in message) == (True, True, True)
    assert Path("ckpt.txt").read_text() == "4"
    result = jaxscale.run("app.py", jax=[OLD, NEW], prepare="rm -f ckpt.txt")
    assert ("regression", "run") in [(one.kind, one.metric) for one in result.problems]


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("os.mkdir('out')", "out"),
        ("if not os.path.exists('out/a'):\n time.sleep(0.3); os.system('mkdir out; touch out/a')", "out"),
        ("if not os.path.exists(ELSEWHERE):\n time.sleep(0.3); open(ELSEWHERE, 'w')", "done.flag"),
    ],
    ids=["fails", "native", "elsewhere"],
)
def test_other_ways_to_find_ones_own_output(code, name, tmp_path_factory):
    write("app.py", f"import os, time\nELSEWHERE = '{tmp_path_factory.mktemp('other')}/done.flag'\n{code}")
    result = jaxscale.run("app.py", jax=[NEW, NEW])
    assert (result.status, result.findings) == (2, ())
    assert f" {name}" in result.problems[0].detail
    assert "same" not in [one.state for one in result.verdicts]


def test_a_first_call_from_the_programs_own_cache_is_not_measured():
    write(
        "app.py",
        """
        import time, jax
        jax.config.update("jax_compilation_cache_dir", "compiled")
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        jax.jit(lambda x: x.sort().cumsum())(jax.numpy.ones(8))
        time.sleep(0.3)
        """,
    )
    launch_once("app.py")  # so that no launch of the run compiles
    result = jaxscale.run("app.py", jax=[NEW, NEW])
    assert verdict_on(result, "first_call").state == "not-measured"
    (advice,) = (one.rpartition("--env ")[2] for one in result.warnings if "persistent cache" in one)
    assert launch_once("app.py", env=(advice,)).cache_hits == 0
