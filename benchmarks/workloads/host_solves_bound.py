"""The same solves, with each rank bound to its share of the cores before SciPy starts its threads."""

from typing import Any

import jaxscale

jaxscale.bind_rank()

import host_solves


def solve_bound() -> Any:
    return host_solves.solve()
