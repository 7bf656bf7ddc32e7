"""Install a library that the controller seldom needs into the cache, when it first does."""

import importlib.util
import sys

from jaxscale.common.cache import own_folder
from jaxscale.common.privacy import digest
from jaxscale.common.progress import say
from jaxscale.environments.lock import building
from jaxscale.environments.scratch import scratch_folder
from jaxscale.environments.uv import run_uv


def make_importable(module: str, requirement: str) -> None:
    if importlib.util.find_spec(module):
        return
    folder = own_folder("layers") / digest(requirement, sys.version_info[:2])
    with building(folder):
        if not folder.is_dir():
            say(f"installing {module} into the cache")
            with scratch_folder(shared=True) as scratch:
                run_uv("pip", "install", "--python", sys.executable, "--target", scratch / "site", requirement)
                folder.parent.mkdir(parents=True, exist_ok=True)
                (scratch / "site").replace(folder)
    sys.path.append(str(folder))
