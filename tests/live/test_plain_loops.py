"""A call costs what it does in the user's own loop."""

import pytest
from jaxscale.axes.variant import variant
from jaxscale.judge.answers import changed_answer, difference

from support import NEW, launch_once, measured, write

pytestmark = pytest.mark.long

STALLS = """
    import itertools, time
    def build(every=20):
        count = itertools.count(1)
        return (lambda: time.sleep(0.005 + (0.01 * every if every and next(count) % every == 0 else 0))), ()
"""
LOADER = """
    import queue, threading, time
    def build(read_ms):
        batches = queue.Queue(2)
        def load():
            while True:
                time.sleep(read_ms / 1000)
                batches.put(1.0)
        threading.Thread(target=load, daemon=True).start()
        return (lambda: (batches.get(), time.sleep(0.005))[0]), ()
"""
KEEPS_HISTORY = """
    import time, numpy as np
    def build(ms):
        history = []
        return (lambda: (time.sleep(ms / 1000), history.append(np.ones(250_000, np.float32)))[0]), ()
"""


def verdicts(code, vary, status):
    result = measured(f"jaxscale run {write('app.py', code)}:build --jax {NEW} --vary {vary}", status)
    return {one["metric"]: one for one in result["verdicts"]}


def test_occasional_slow_calls_count():
    launch = launch_once(write("app.py", STALLS) + ":build", loop_calls=None)
    assert 0.015 <= launch.run_s < 0.025
    assert not launch.loop.is_even


def test_ranks_make_the_same_number_of_calls():
    code = "import time\nfrom mpi4py import MPI\nworld = MPI.COMM_WORLD\n"
    code += "def build(): return (lambda: (time.sleep(0.002 * world.rank), world.Barrier())[0]), ()"
    launch = launch_once(write("app.py", code) + ":build", loop_calls=None, ranks=(2,))
    assert (launch.outcome, launch.loop.calls > 50) == ("ok", True)


def test_a_loaders_wait_does_not_pass_while_the_other_side_runs():
    run = verdicts(LOADER, "read_ms=1,25", 1)["run"]
    assert (run["state"], run["conditions"]["interleaved"], run["after"] > 0.022) == ("changed", False, True)


def test_a_faster_side_does_not_seem_to_keep_more():
    assert verdicts(KEEPS_HISTORY, "ms=20,0", 0)["memory"]["state"] == "same"


@pytest.mark.parametrize(
    ("result", "words"),
    [
        ("np.float32('nan' if bad and next(count) > 2 else 1)", "in a later call, it has 1 non-finite"),
        ("types.SimpleNamespace(loss=np.float32('nan' if bad else 1))", "it has 1 non-finite"),
        ("{1: 1.0, 'loss': 1.0 + bad}", "output ['loss'] differs"),
    ],
)
def test_answers_are_seen_late_and_inside_any_container(result, words):
    code = "import itertools, types, numpy as np\ndef build(bad):\n count = itertools.count()\n"
    code += f" return lambda: {result}, ()"
    good, bad = launch_once(write("app.py", code + "\nbuild.params = {'bad': [0, 1]}") + ":build", loop_calls=10)
    assert changed_answer(variant("bad"), [good], [bad]).startswith(words)


@pytest.mark.parametrize("pauses", [[5.2], [1.1, 1.1]])
def test_a_warm_up_is_never_the_steady_time(pauses):
    write(
        "app.py",
        f"import time\npauses = {pauses}\ndef build():\n return (lambda: time.sleep((pauses or [0.001]).pop())), ()",
    )
    launch = launch_once("app.py:build")
    assert launch.first_call_s >= pauses[0]
    assert launch.run_s < 0.5


def test_many_leaves_are_summarised_and_a_change_among_them_is_seen():
    write(
        "app.py",
        """
        import numpy as np
        def build(sign):
            tree = {str(n): np.full(2, float(n)) for n in range(50_000)} | {"40000": np.full(2, sign * 4e4), "steps": 3}
            return (lambda: tree), ()
        build.params = {"sign": [1, -1]}
        """,
    )
    plus, minus = (launch.answer.outputs for launch in launch_once("app.py:build", timeout_s=20))
    assert (difference(plus, plus, 1), bool(difference(plus, minus, 1))) == (None, True)


def test_a_timeout_names_a_check_only_if_there_is_one():
    code = "import time\nclass Slow:\n def __array__(self, *_, **__): time.sleep(60)\ndef build():\n return Slow, ()"
    assert launch_once(write("app.py", code) + ":build", timeout_s=5).failure.phase == "the summary of its answer"


@pytest.mark.parametrize(("dtype", "size"), [("float32", 20_000_000), ("bfloat16", 4000)])
def test_one_changed_element_of_a_large_array_is_seen_and_rounding_is_not(dtype, size):
    code = f"""
        import jax.numpy as jnp
        def build(how):
            x = jnp.sin(jnp.arange({size}.0)).at[-1].set(1)
            x = {{"plain": x, "rounded": x * (1 + jnp.finfo("{dtype}").eps), "last": x.at[-1].set(0)}}[how]
            return (lambda: x.astype("{dtype}")), ()
        build.params = {{"how": ["plain", "rounded", "last"]}}
    """
    plain, rounded, last = (launch.answer.outputs for launch in launch_once(write("app.py", code) + ":build"))
    assert difference(plain, rounded, 1) is None
    assert difference(plain, last, 1).startswith("it differs in a few of its elements")


def test_ranks_begin_each_burst_together():
    write(
        "app.py",
        """
        import time
        from mpi4py import MPI
        def build():
            return (lambda: (time.sleep(0.006), MPI.COMM_WORLD.allreduce(1))), ()
        """,
    )
    one, two = measured(f"jaxscale run app.py:build --jax {NEW} --ranks 1,2")["cases"]
    assert two["run_s"] - one["run_s"] < 0.0005
