"""Make JAX releases asv's history. asv.conf.json loads this as ".jaxscale.asv_plugin"; the dot is required."""

from jaxscale.asv_plugin.commands import take_over
from jaxscale.asv_plugin.environment import ReleaseEnvironment
from jaxscale.asv_plugin.repo import Releases

# asv finds these two as subclasses of its own.
__all__ = ["ReleaseEnvironment", "Releases", "setup"]


def setup() -> None:
    take_over()
