"""Every MPI rank solves its own differential equation: 40 s on two ranks once became 600 s on three."""

import inspect
import os
from typing import Any

os.environ["EQX_ON_ERROR"] = "nan"  # raising needs a host callback, and code that has one cannot be saved

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from mpi4py import MPI

from shared_work import precompiled, remembered

jax.config.update("jax_enable_x64", True)


class Robertson(eqx.Module):  # type: ignore[misc]
    k1: float
    k2: float
    k3: float

    def __call__(self, y: Any, xp: Any) -> Any:
        slow, fast = self.k1 * y[0] - self.k3 * y[1] * y[2], self.k2 * y[1] ** 2
        return xp.stack([-slow, slow - fast, fast])


def allen_cahn(u: Any, xp: Any) -> Any:
    return 50.0 * (xp.roll(u, 1) - 2 * u + xp.roll(u, -1)) + u - u**3


CELLS, LENGTH = 256, 4 * np.pi
DX, VELOCITIES = LENGTH / CELLS, np.linspace(-4, 4, 16)
DV = VELOCITIES[1] - VELOCITIES[0]


def vlasov_poisson(state: Any, xp: Any) -> Any:
    f, identity = state.reshape(CELLS, -1), xp.eye(CELLS)
    density = f.sum(axis=1) * DV
    # The screening term depends on the state, so the matrix is factorised in every evaluation.
    laplacian = (xp.roll(identity, 1, 0) - 2 * identity + xp.roll(identity, -1, 0)) / DX**2
    potential = xp.linalg.solve(xp.diag(0.01 * density) - laplacian, density.mean() - density)

    def slope(values: Any, axis: int, step: float) -> Any:
        return (xp.roll(values, -1, axis) - xp.roll(values, 1, axis)) / (2 * step)

    return (-VELOCITIES * slope(f, 0, DX) - slope(potential, 0, DX)[:, None] * slope(f, 1, DV)).ravel()


def solver_for(name: str, field: Any, start: Any, end: float, method: Any, controller: Any, device: Any) -> Any:
    """A solve of dy/dt = field(y), and its check against SciPy."""

    def solve(y0: Any) -> Any:
        term = diffrax.ODETerm(lambda t, y, args: field(y, jnp))
        options = {"stepsize_controller": controller, "max_steps": 20_000, "throw": False}
        return diffrax.diffeqsolve(term, method, 0.0, end, 0.01, y0, **options).ys[-1]

    def reference() -> Any:
        from scipy.integrate import solve_ivp

        scheme = "RK45" if isinstance(method, diffrax.Tsit5) else "LSODA"
        return solve_ivp(lambda t, y: field(y, np), (0, end), start, scheme, rtol=1e-8, atol=1e-11).y[:, -1]

    def check(result: Any) -> None:
        # The change is compared, since a short solve that did nothing would be close to the right end state.
        change = remembered(f"{name}-reference", reference) - start
        np.testing.assert_allclose(result - start, change, rtol=1e-3, atol=1e-4 * abs(change).max())

    # Newer releases take the device from the argument alone.
    takes_device = jax.device_count() > 1 and "device" in inspect.signature(jax.jit).parameters
    fn, y0 = jax.jit(solve, **({"device": device} if takes_device else {})), jax.device_put(start, device)
    # Compiling takes a hundred times as long as solving, so only the plain one-rank case times it.
    if MPI.COMM_WORLD.size > 1 or device:
        fn = precompiled(name, fn, y0, device or jax.devices()[0])
    return fn, (y0,), check


def robertson(device: Any = None) -> Any:
    controller = diffrax.PIDController(rtol=1e-10, atol=1e-10)
    return solver_for(
        "robertson", Robertson(0.04, 3e7, 1e4), np.array([1.0, 0, 0]), 100.0, diffrax.Kvaerno5(), controller, device
    )


def stiff(device: Any = None) -> Any:
    wave = np.sin(np.linspace(0, 2 * np.pi, 256, endpoint=False))
    controller = diffrax.PIDController(rtol=1e-7, atol=1e-7, dtmax=0.01)
    return solver_for("stiff", allen_cahn, wave, 0.05, diffrax.Kvaerno5(), controller, device)


def stiff_placed() -> Any:
    """The reporter's one device per rank. A CPU device is a label, not a core, so it changes nothing."""
    return stiff(jax.devices()[MPI.COMM_WORLD.rank % jax.device_count()])


def vlasov(device: Any = None) -> Any:
    ripple = 1 + 0.05 * np.cos(0.5 * DX * np.arange(CELLS))
    plasma = np.outer(ripple, np.exp(-(VELOCITIES**2) / 2) / np.sqrt(2 * np.pi))
    controller = diffrax.PIDController(rtol=1e-7, atol=1e-7)
    return solver_for("vlasov", vlasov_poisson, plasma.ravel(), 0.01, diffrax.Tsit5(), controller, device)
