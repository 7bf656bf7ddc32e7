"""Work that JAX has been sent, and whose result the program does not hand back."""

from support import launch_once, write


def test_work_is_awaited_under_the_programs_own_mesh():
    write(
        "app.py",
        """
        import jax, jax.numpy as jnp
        from jax.sharding import PartitionSpec as P

        def build(steps):
            jax.set_mesh(jax.make_mesh((jax.device_count(),), ("x",)))
            iterate = jax.jit(lambda x: jax.lax.fori_loop(0, steps, lambda _, x: jnp.sin(x) + 0.1, x))
            def drop(x):
                iterate(x)
            return drop, (jax.device_put(jnp.arange(1e5), P("x")),)
        build.params = {"steps": [3, 1500]}
        """,
    )
    short, long = launch_once("app.py:build", devices=(2,))
    assert (short.failure, long.failure) == (None, None)
    assert long.run_s > max(0.01, 3 * short.run_s)
