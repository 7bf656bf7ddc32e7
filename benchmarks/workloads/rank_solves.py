"""Every MPI rank solves its own differential equation: 40 s on two ranks once became 600 s on three."""

import inspect
from typing import Any

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from mpi4py import MPI
from scipy.integrate import solve_ivp

jax.config.update("jax_enable_x64", True)
RANK = MPI.COMM_WORLD.rank
NUDGE = 1 + 0.01 * RANK  # each rank has a problem of its own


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


def solver_for(
    field: Any, start: Any, end: float, method: Any, tolerance: float, step: Any = None, device: Any = None
) -> Any:
    """A solve of dy/dt = field(y), in steps of at most `step`, and its check against SciPy."""

    def solve(y0: Any) -> Any:
        controller = diffrax.PIDController(rtol=tolerance, atol=tolerance, dtmax=step)
        term = diffrax.ODETerm(lambda t, y, args: field(y, jnp))
        options = {"stepsize_controller": controller, "max_steps": 20_000, "throw": False}
        return diffrax.diffeqsolve(term, method, 0.0, end, step or 1e-4, y0, **options).ys[-1]

    expected = []

    def check(result: Any) -> None:
        if not expected:
            scheme = "RK45" if isinstance(method, diffrax.Tsit5) else "LSODA"
            reference = solve_ivp(lambda t, y: field(y, np), (0, end), start, scheme, rtol=1e-8, atol=1e-11)
            expected.append(reference.y[:, -1])
        np.testing.assert_allclose(result, expected[0], rtol=1e-4, atol=1e-7)

    # Newer releases take the device from the argument alone.
    placement = {"device": device} if device and "device" in inspect.signature(jax.jit).parameters else {}
    return jax.jit(solve, **placement), (jax.device_put(start, device),), check


def robertson() -> Any:
    return solver_for(Robertson(0.04 * NUDGE, 3e7, 1e4), np.array([1.0, 0, 0]), 100.0, diffrax.Kvaerno5(), 1e-10)


def stiff(device: Any = None) -> Any:
    wave = NUDGE * np.sin(np.linspace(0, 2 * np.pi, 256, endpoint=False))
    return solver_for(allen_cahn, wave, 0.05, diffrax.Kvaerno5(), 1e-7, step=0.01, device=device)


def stiff_placed() -> Any:
    """The reporter's one device per rank. A CPU device is a label, not a core, so it changes nothing."""
    return stiff(jax.devices()[RANK % jax.device_count()])


def vlasov() -> Any:
    ripple = 1 + 0.05 * NUDGE * np.cos(0.5 * DX * np.arange(CELLS))
    plasma = np.outer(ripple, np.exp(-(VELOCITIES**2) / 2) / np.sqrt(2 * np.pi))
    return solver_for(vlasov_poisson, plasma.ravel(), 0.01, diffrax.Tsit5(), 1e-7, step=0.01)
