import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from jaxscale.common.privacy import is_tuning_variable
from jaxscale.environments import select
from jaxscale.environments.build import release_environment
from playwright.sync_api import sync_playwright

from support import NEW, OLD, require

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

for name in list(os.environ):
    if is_tuning_variable(name) or name.startswith("SLURM_") or name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        del os.environ[name]
if worker := os.environ.get("PYTEST_XDIST_WORKER"):  # they would else take turns
    os.environ["JAXSCALE_LOCK"] = f"{tempfile.gettempdir()}/jaxscale-tests-{worker}.lock"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def new():
    return release_environment(select.find(NEW))


@pytest.fixture(scope="session")
def old():
    return release_environment(select.find(OLD))


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and errors.append((message.text, message.location)))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("dialog", lambda dialog: errors.append(dialog.message))
    yield page
    page.close()
    assert errors == []


@pytest.fixture
def cgroup():
    """Makes a real cgroup v1 below this process's own, and gives a function that enters it."""
    made = []

    def make(controller, **settings):
        own = [line.split(":") for line in Path("/proc/self/cgroup").read_text().splitlines()]
        parents = [f"/sys/fs/cgroup/{names}{path}" for _, names, path in own if controller in names.split(",")]
        if not parents or not os.access(parents[0], os.W_OK):
            pytest.skip(f"cannot make a cgroup v1 for {controller}")
        made.append(Path(parents[0], f"jaxscale-test-{os.getpid()}"))
        made[-1].mkdir()
        for name, value in settings.items():
            (made[-1] / f"{controller}.{name}").write_text(str(value))
        return lambda: (made[-1] / "cgroup.procs").write_text(str(os.getpid()))

    yield make
    for folder in made:
        folder.rmdir()
