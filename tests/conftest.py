import os

import pytest
from hypothesis import settings
from jaxscale.privacy import is_tuning_variable
from jaxscale.releases import select
from jaxscale.releases.build import release_environment

from support import NEW, OLD

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

for name in list(os.environ):
    if is_tuning_variable(name) or name.startswith("SLURM_") or name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        del os.environ[name]


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def new():
    return release_environment(select.find(NEW))


@pytest.fixture(scope="session")
def old():
    return release_environment(select.find(OLD))
