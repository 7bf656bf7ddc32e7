"""The same solves, with each rank bound to its share of the cores before anything starts a thread pool."""

from typing import Any

import jaxscale

jaxscale.bind_rank()

import jax

import rank_solves


def robertson_bound() -> Any:
    return rank_solves.robertson(jax.devices()[0])


def stiff_bound() -> Any:
    return rank_solves.stiff(jax.devices()[0])


def vlasov_bound() -> Any:
    return rank_solves.vlasov(jax.devices()[0])
