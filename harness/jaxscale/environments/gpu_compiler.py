"""Put XLA's GPU compiler over an environment. It needs neither a GPU nor CUDA's libraries."""

import functools

from packaging.version import Version

from jaxscale.common.errors import Uninstallable
from jaxscale.common.figures import size_in_bytes
from jaxscale.common.progress import say
from jaxscale.environments import catalogue
from jaxscale.environments.cuda import download_bytes
from jaxscale.environments.layers import has_layer_for, with_packages
from jaxscale.environments.select import select
from jaxscale.model.environments import Environment

_PLUGIN, _RUNTIME, _ASSEMBLER = "jax-cuda12-plugin", "jax-cuda12-pjrt", "nvidia-cuda-nvcc-cu12"
FIRST_RELEASE = Version("0.8.2")  # earlier ones give no text of their plan, or want the results of autotuning


@functools.cache
def with_the_gpu_compiler(environment: Environment) -> Environment:
    packages = dict(environment.packages)
    version = packages.get("jaxlib", environment.jax)
    if Version(version) < FIRST_RELEASE:
        raise _refusal(environment, "its compiler gives no plan without a GPU")
    if any(name.startswith("jax-cuda") for name in packages):
        return environment
    wanted = [f"{_PLUGIN}=={version}", f"{_RUNTIME}=={version}", _ASSEMBLER]
    if not has_layer_for(environment, wanted):
        if Version(version) not in catalogue.versions_of(_PLUGIN):
            raise _refusal(environment, "the index has no CUDA plugin for it")
        assembler = str(max(catalogue.versions_of(_ASSEMBLER)))
        size = (
            download_bytes(_PLUGIN, version) + download_bytes(_RUNTIME, version) + download_bytes(_ASSEMBLER, assembler)
        )
        amount = f": {size_in_bytes(size)}" if size else ""
        say(f"downloading the CUDA plugin of jax {version} and NVIDIA's assembler{amount}")
    return with_packages(environment, wanted)


def releases_that_can() -> list[str]:
    plugins = catalogue.versions_of(_PLUGIN)
    return [
        one.version for one in select("..") if Version(one.version) >= FIRST_RELEASE and Version(one.version) in plugins
    ]


def _refusal(environment: Environment, reason: str) -> Uninstallable:
    able = releases_that_can()
    earlier = [one for one in able if Version(one) <= Version(environment.jax)]
    nearest = f"; the nearest release that can is {earlier[-1] if earlier else able[0]}" if able else ""
    return Uninstallable(f"jax {environment.jax} cannot compile for a GPU here, since {reason}{nearest}")
