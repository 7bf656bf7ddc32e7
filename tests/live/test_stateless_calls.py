"""A call is spared its plain loop only where it is proven to do the same work every time."""

import pytest
from jaxscale.worker.protocol import IF_IT_KEEPS_STATE

from support import NEW, OLD, launch_once, measured, write

pytestmark = pytest.mark.long

HEAD = """
import collections, functools, itertools, threading, time
import jax, jax.numpy as jnp, numpy as np
Pair = collections.namedtuple("Pair", "left right")
def build(form):
    x, count, seen = jnp.ones((300, 300)), itertools.count(), []
    f = jax.jit(lambda x: jnp.tanh(x @ x))
    def counting():
        nonlocal seen
        seen = f(x)
    def in_place(kept=seen):
        kept += [0]
        return f(x)
    def with_a_thread():
        threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
        return f, (x,)
"""
STATELESS = [
    "f, (x,)",
    "(lambda: f(x).block_until_ready()), ()",
    "(lambda: jax.block_until_ready(f(*[x]))), ()",
    "functools.partial(f, np.ones((300, 300))), ()",
    "jax.jit(lambda tree: {'solved': jnp.linalg.solve(tree['x'] + jnp.eye(300), tree['x'])}), ({'x': x},)",
]
MAY_KEEP_STATE = [
    "(lambda: (next(count), f(x))), ()",
    "(lambda: (seen.append(0), f(x))), ()",
    "(lambda: jnp.tanh(x @ x)), ()",
    "counting, ()",
    "in_place, ()",
    "jax.jit(lambda x: jax.pure_callback(np.sin, x, x)), (x,)",
    "jax.jit(lambda x: x @ x / 300, donate_argnums=0), (x,)",
    "jax.jit(lambda pair: pair.left @ pair.right), (Pair(x, x),)",
]


@pytest.mark.parametrize("release", [OLD, NEW])
@pytest.mark.parametrize(("forms", "is_stateless"), [(STATELESS, True), (MAY_KEEP_STATE, False)])
def test_only_values_and_compiled_programs_go_without_a_loop(release, forms, is_stateless):
    choices = "".join(f"    if form == {index}: return {form}\n" for index, form in enumerate(forms))
    write("app.py", f"{HEAD}{choices}build.params = {{'form': {list(range(len(forms)))}}}")
    launches = launch_once("app.py:build", loop_calls=IF_IT_KEEPS_STATE, jax=release)
    seen = {dict(one.case.params)["form"]: (one.outcome, one.is_stateless, one.loop is None) for one in launches}
    assert seen == dict.fromkeys(range(len(forms)), ("ok", is_stateless, is_stateless))


@pytest.mark.parametrize("form", ["with_a_thread()", "jax.config.update('jax_disable_jit', True) or (f, (x,))"])
def test_a_compiled_call_loops_beside_a_thread_and_where_jit_is_off(form):
    write("app.py", f"{HEAD}    return {form}\nbuild.params = {{'form': [0]}}")
    assert launch_once("app.py:build", loop_calls=IF_IT_KEEPS_STATE).loop


def test_a_late_nan_is_seen_beside_a_side_without_state():
    late = "(lambda: f(x) * (np.nan if next(count) > 20 else 1)), ()"
    write("app.py", f"{HEAD}    return (f, (x,)) if form == 0 else ({late})")
    result = measured(f"jaxscale run app.py:build --jax {NEW} --vary form=0,1", 1)
    assert "changed-answer" in {one["kind"] for one in result["findings"]}


def test_the_look_for_a_leak_leaves_a_slow_call_within_its_timeout():
    write(
        "app.py",
        """
        import time, jax, jax.numpy as jnp
        def build():
            f = jax.jit(lambda x, steps: jax.lax.fori_loop(0, steps, lambda _, x: jnp.sin(x) + 1, x))
            x = f(jnp.ones(1000), 1).block_until_ready()
            began = time.perf_counter()
            f(x, 20_000).block_until_ready()
            return f, (x, int(20_000 * 3 / (time.perf_counter() - began)))
        """,
    )
    assert launch_once("app.py:build", loop_calls=IF_IT_KEEPS_STATE, timeout_s=17).outcome == "ok"
