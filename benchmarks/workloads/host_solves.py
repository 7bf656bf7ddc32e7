"""Every MPI rank hands a dense system to SciPy in a host callback, where OpenBLAS starts a thread for every core."""

from typing import Any

import jax
import numpy as np
from scipy import linalg

UNKNOWNS = 256  # OpenBLAS keeps a factorisation of under about 160 on one thread
SYSTEMS = 4


def solve_each(matrices: Any, sides: Any) -> Any:
    systems = zip(np.asarray(matrices, np.float64), np.asarray(sides, np.float64), strict=True)
    return np.stack([linalg.lu_solve(linalg.lu_factor(matrix), side) for matrix, side in systems]).astype(np.float32)


def solve() -> Any:
    rng = np.random.default_rng(0)
    matrices = (rng.random((SYSTEMS, UNKNOWNS, UNKNOWNS)) + UNKNOWNS * np.eye(UNKNOWNS)).astype(np.float32)
    known = rng.random((SYSTEMS, UNKNOWNS)).astype(np.float32)
    sides = (matrices * known[:, None, :]).sum(axis=2)
    fn = jax.jit(lambda *system: jax.pure_callback(solve_each, jax.ShapeDtypeStruct(known.shape, known.dtype), *system))
    return fn, (matrices, sides), lambda result: np.testing.assert_allclose(result, known, atol=1e-4)
