"""Make JAX releases asv's history. asv.conf.json loads this as ".jaxscale.asv_plugin"; the dot is required."""

from jaxscale.frontends.asv.commands import take_over
from jaxscale.frontends.asv.environment import ReleaseEnvironment
from jaxscale.frontends.asv.repo import Releases

# asv finds these two as subclasses of its own.
__all__ = ["ReleaseEnvironment", "Releases", "setup"]


def setup() -> None:
    take_over()
