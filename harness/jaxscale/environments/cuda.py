"""The packages that give a release's environment NVIDIA GPUs, and the size of their download."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from packaging.tags import platform_tags
from packaging.utils import parse_wheel_filename

from jaxscale.common.errors import Uninstallable
from jaxscale.environments import catalogue
from jaxscale.environments.catalogue import Release
from jaxscale.environments.extras import Extra
from jaxscale.environments.pythons import by_preference
from jaxscale.environments.uv import run_uv
from jaxscale.model.environments import CUDA

# CUDA 12 is the one that spans the most releases, so that it is not what differs between them.
EXTRA = Extra("jax", "jax[cuda12]", CUDA)


def is_part_of_cuda(package: str) -> bool:
    return package.startswith(("jax-cuda", "nvidia-"))


def has_a_driver() -> bool:
    return Path("/dev/nvidiactl").exists() or bool(shutil.which("nvidia-smi"))


def resolved(release: Release, cutoff: Sequence[str]) -> dict[str, str]:
    """The versions of a release's CUDA packages. Only their metadata is fetched."""
    python = ("--python", sys.executable, "--python-version", by_preference(release)[0])
    wanted = f"{EXTRA.requirement}=={release.version}"
    text = run_uv("pip", "compile", "-", "--no-header", "--no-annotate", *python, *cutoff, stdin=wanted)
    pins = dict(line.split("==") for line in text.split() if is_part_of_cuda(line))
    if "jax-cuda12-plugin" not in pins:  # uv only warns of an extra that does not exist
        raise Uninstallable("the index has no CUDA build of it; make an environment yourself, and give it to --python")
    return pins


def download_bytes(name: str, version: str) -> int:
    """Of its largest wheel for this platform, or 0 if the index does not say."""
    here = set(platform_tags())
    wheels = (one for one in catalogue.packages_of(name) if one.version == version and one.package_type == "wheel")
    fitting = (one for one in wheels if any(tag.platform in here for tag in parse_wheel_filename(one.filename)[3]))
    return max((one.size or 0 for one in fitting), default=0)
