"""jaxscale deletes only what it made, and never asks an index for a name that a project keeps elsewhere."""

import os
import sys
from pathlib import Path

import pytest
from jaxscale.common.cache import own_folder
from jaxscale.common.errors import Uninstallable, UsageError
from jaxscale.environments import indexes, inventory
from jaxscale.environments.checkouts import checkout_of
from jaxscale.environments.extras import resolve_extras
from jaxscale.environments.git import Repository
from jaxscale.publish.page.page import write_page
from jaxscale.study.profile.perfetto import save_trace

from support import commit, evidence_for, write, write_project


def test_pruning_spares_the_users_folders(monkeypatch):
    monkeypatch.setenv("JAXSCALE_CACHE", str(Path("scratch").absolute()))
    theirs = [
        write(f"scratch/{name}/mine", "") for name in ("environments/conda", "environments/0.4.31", "jobs", "wheels")
    ]
    ours = write(own_folder("wheels") / "a.whl", "")
    inventory.prune(None)
    assert all(map(os.path.exists, theirs))
    assert not ours.exists()


def test_the_users_traces_and_page_are_kept():
    theirs = [write(f"results/traces/{number}.json.gz", "") for number in range(25)]
    write("results/traces/.gitignore", "*.tmp")
    profile = evidence_for(write("app.py", "import time\ntime.sleep(0.1)")).side.profile
    assert Path(save_trace(profile, Path("results"))).exists()
    assert all(map(os.path.exists, theirs))
    assert Path("results/traces/.gitignore").read_text() == "*.tmp"
    with pytest.raises(UsageError, match="not a page that jaxscale wrote"):
        write_page(Path("results"), Path(write("results/report.html", "<h1>My thesis</h1>")))


def checked_out(environment, revision="HEAD"):
    repository = Repository(Path.cwd())
    return checkout_of(repository, repository.select([revision])[0], environment)


def test_a_build_does_not_write_through_a_link(new, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    write("setup.py", "import setuptools\nsetuptools.setup(name='lab', py_modules=['lab'])")
    Path("build").symlink_to(elsewhere)
    commit("First", lab="")
    assert (checked_out(new, ".").site / "lab.py").exists()
    assert list(elsewhere.iterdir()) == []


def project_with(source):
    write_project(".", "lab", "")
    write_project("packages/six", "six", "IS_THE_SIBLING = True")  # the index has this name too
    text = Path("pyproject.toml").read_text().replace('version = "1"', 'version = "1"\ndependencies = ["six"]')
    index = '[[tool.uv.index]]\nname = "ours"\nurl = "http://127.0.0.1:1"\nexplicit = true'
    members = '[tool.uv.workspace]\nmembers = ["packages/*"]' if "workspace" in source else ""
    write("pyproject.toml", f"{text}\n[tool.uv.sources]\nsix = {source}\n{index}\n{members}")
    commit("First")


@pytest.mark.parametrize("source", ["{workspace = true}", '{path = "packages/six"}'])
def test_a_sibling_comes_from_the_project(source, new):
    project_with(source)
    checkout = checked_out(new)
    assert ((checkout.site / "six.py").read_text(), checkout.requirements) == ("IS_THE_SIBLING = True", ())
    assert [extra.addition.unpublished for extra in resolve_extras(["."])] == ["lab", "six"]


def test_a_package_of_another_index_is_not_asked_for(new):
    project_with('{index = "ours"}')
    with pytest.raises(Uninstallable, match="six from an index of its own"):
        checked_out(new)
    with pytest.raises(UsageError, match="six from an index of its own"):
        resolve_extras(["."])


def test_pips_settings_are_read_wherever_and_however_it_reads_them(monkeypatch):
    for name in ("PIP_INDEX_URL", "PIP_CONFIG_FILE", "UV_DEFAULT_INDEX", "UV_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setattr(sys, "prefix", os.getcwd())
    write("pip.conf", "[global]\nindex_url = http://127.0.0.1:1/simple")
    assert indexes.configured().default == "http://127.0.0.1:1/simple"
