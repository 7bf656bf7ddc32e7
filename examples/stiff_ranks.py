"""An ordinary mpi4py program: every rank solves its own stiff reaction-diffusion problem.

Run it with `mpiexec -n 3 python stiff_ranks.py [POINTS]`. With 256 points, up to jax 0.12.1, it is
many times slower than its share of the cores explains; with 32 points it is not.
"""

import os
import sys
import time
from typing import Any

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"

import diffrax
import jax
import jax.numpy as jnp
from mpi4py import MPI

jax.config.update("jax_enable_x64", True)
rank = MPI.COMM_WORLD.Get_rank()
points = int(sys.argv[1]) if len(sys.argv) > 1 else 256


def allen_cahn(t: Any, u: Any, diffusion: Any) -> Any:
    return diffusion * (jnp.roll(u, 1) - 2 * u + jnp.roll(u, -1)) + u - u**3


def solve(diffusion: Any) -> Any:
    start = jnp.sin(jnp.linspace(0, 2 * jnp.pi, points, endpoint=False))
    controller = diffrax.PIDController(rtol=1e-6, atol=1e-8, dtmax=0.01)
    return diffrax.diffeqsolve(
        diffrax.ODETerm(allen_cahn),
        diffrax.Kvaerno5(),
        0.0,
        2.0,
        0.01,
        start,
        args=diffusion,
        stepsize_controller=controller,
    ).ys


began = time.time()
diffusion = jax.device_put(50.0 + rank, jax.devices("cpu")[rank])
result = jax.jit(solve)(diffusion).block_until_ready()
print(f"rank {rank}: {time.time() - began:.2f} s, peak {float(result.max()):.6f}")
