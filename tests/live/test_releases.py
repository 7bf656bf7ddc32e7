import http.server
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from jaxscale.common.errors import UsageError
from jaxscale.environments import build, select
from jaxscale.environments.uv import run_uv
from packaging.tags import platform_tags

from support import BIN, NEW, command, launch_once, refusal, wait_until, write

pytestmark = pytest.mark.long

SERVED = []
NO_NETWORK = {"UV_DEFAULT_INDEX": "http://127.0.0.1:1/simple", "UV_HTTP_RETRIES": "0"}


def versions(spec):
    return [release.version for release in select.select(spec)]


@pytest.mark.parametrize("typed", ["0.4.31", "v0.4.31", "jax==0.4.31", "jax-v0.4.31", " jax[cpu] == 0.4.31 "])
def test_spellings(typed):
    assert versions(typed) == ["0.4.31"]


def test_ranges_have_both_ends_in_version_order_without_yanked_releases():
    assert versions("0.4.31..0.4.34") == ["0.4.31", "0.4.33", "0.4.34"]
    assert versions("0.8.2..0.9.1") == ["0.8.2", "0.8.3", "0.9.0", "0.9.0.1", "0.9.1"]
    assert versions("0.4.37, 0.5.2,0.4.37") == ["0.4.37", "0.5.2", "0.4.37"]


def test_an_environment_has_the_packages_of_its_day(old):
    packages = dict(old.packages)
    assert (packages["jaxlib"], packages["numpy"][:4], packages["python"][:4]) == ("0.4.13", "1.25", "3.11")


@pytest.fixture
def index(tmp_path):
    """A package index on loopback, whose releases the test chooses."""
    published = {"0.5.0": "cp311"}
    SERVED.clear()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path.startswith("/private") and self.headers["Authorization"] != "Basic bWU6c2VjcmV0":  # me:secret
                return self.send_error(401)
            SERVED.append(self.path)
            project = self.path.strip("/").split("/")[-1]
            tags = {
                v: f"{tag}-{tag}-{next(platform_tags())}" if project == "jaxlib" else "py3-none-any"
                for v, tag in published.items()
            }
            names = [f"{project}-{version}-{tag}.whl" for version, tag in tags.items()]
            files = [
                {"filename": name, "url": name, "hashes": {}, "upload-time": "2030-01-01T00:00:00Z"} for name in names
            ]
            self.send_response(200)
            self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
            self.end_headers()
            self.wfile.write(json.dumps({"meta": {"api-version": "1.0"}, "name": project, "files": files}).encode())
            return None

        do_HEAD = do_GET

        def log_message(self, *args):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/simple"
        yield (
            published,
            {"UV_DEFAULT_INDEX": url, "JAXSCALE_CACHE": str(tmp_path / "cache"), "UV_PYTHON_DOWNLOADS": "never"},
        )
        server.shutdown()


def test_tomorrows_release_is_found_and_a_missing_python_is_named(index):
    published, env = index
    assert "7.0.0" not in command("jaxscale releases", env=env).stdout
    published["7.0.0"] = "cp399"
    message = refusal("jaxscale run scan --jax 7.0.0", env=env)
    assert "needs Python 3.99" in message
    assert "nearest: 0.5.0" in message


def test_no_network(tmp_path):
    assert "cannot reach the package index" in refusal(
        "jaxscale run scan", env=NO_NETWORK | {"JAXSCALE_CACHE": str(tmp_path)}
    )


def test_a_built_environment_works_offline(new, monkeypatch):
    for name, value in NO_NETWORK.items():
        monkeypatch.setenv(name, value)
    assert launch_once(write("app.py", "import jax")).outcome == "ok"


def test_a_killed_build_does_not_look_complete_and_is_pruned(tmp_path, monkeypatch, new):
    Path("cache").mkdir()
    Path("cache/releases.json").write_bytes((build.environments_folder().parent / "releases.json").read_bytes())
    monkeypatch.setenv("JAXSCALE_CACHE", str(tmp_path / "cache"))
    folder = build.folder_for(select.find(NEW))
    building = subprocess.Popen([BIN / "jaxscale", "releases", "--build", NEW], stderr=subprocess.PIPE, text=True)
    wait_until((folder / "bytecode").exists)
    building.kill()
    assert "GB" in building.communicate()[1]
    assert not build.is_built(folder)
    assert "removed 1 environments" in command(f"jaxscale releases --prune --keep {NEW}").stdout


PRIVATE = '[[{table}index]]\nname = "my-own"\nurl = "{url}"\n'
CREDENTIALS = {"UV_INDEX_MY_OWN_USERNAME": "me", "UV_INDEX_MY_OWN_PASSWORD": "secret"}


@pytest.mark.parametrize("place", ["UV_CONFIG_FILE", "uv.toml", "pyproject.toml", "UV_INDEX", "pip"])
def test_a_private_index_serves_the_listing_and_the_builds(place, index, monkeypatch):
    published, env = index
    published["7.0.0"] = "cp311"
    url = env.pop("UV_DEFAULT_INDEX").replace("/simple", "/private")
    file = "settings.toml" if place == "UV_CONFIG_FILE" else place
    if file.endswith(".toml"):
        write(file, PRIVATE.format(table="tool.uv." * (place == "pyproject.toml"), url=url))
    env |= {
        "UV_CONFIG_FILE": {place: file},
        "UV_INDEX": {place: f"my-own={url}"},
        "pip": {
            "PIP_INDEX_URL": url.replace("private", "simple"),
            "PIP_EXTRA_INDEX_URL": url.replace("//", "//me:secret@"),
        },
    }.get(place, {})
    if place != "pip":
        assert "wants other credentials" in refusal("jaxscale releases", env=env)
    assert "7.0.0" in command("jaxscale releases", env=env | CREDENTIALS).stdout
    for name, value in (env | CREDENTIALS).items():
        monkeypatch.setenv(name, value)
    # No other index has this version. This one serves no real wheel, so uv gets as far as opening it.
    with pytest.raises(UsageError):
        run_uv("pip", "compile", "-", "--no-cache", "--python", sys.executable, stdin="jax==7.0.0")
    assert any(path.endswith("jax-7.0.0-py3-none-any.whl") for path in SERVED)


def test_two_machines_build_into_one_cache_and_pruning_spares_a_running_job(tmp_path, new):
    Path("cache").mkdir()
    Path("cache/releases.json").write_bytes((build.environments_folder().parent / "releases.json").read_bytes())
    write(
        "app.py",
        """
        import os, time
        def build():
            open("running", "w")
            while not os.path.exists("go"):
                time.sleep(0.02)
            import scipy.linalg
            return scipy.linalg.expm, ([[1.0]],)
        """,
    )
    machines = [{"JAXSCALE_CACHE": str(tmp_path / "cache"), "JAXSCALE_LOCK": str(tmp_path / name)} for name in "abc"]
    line = [BIN / "jaxscale", "run", "app.py:build", "--jax", NEW]
    jobs = [subprocess.Popen(line, env=os.environ | env, stderr=subprocess.PIPE, text=True) for env in machines[:2]]
    wait_until(Path("running").exists, 120)
    assert "kept 1 that running jobs use" in command("jaxscale releases --prune", env=machines[2]).stdout
    Path("go").touch()
    said = "".join(job.communicate()[1] for job in jobs)
    assert ([job.returncode for job in jobs], said.count("building the environment")) == ([0, 0], 1)
    assert "removed 1 environments" in command("jaxscale releases --prune", env=machines[2]).stdout
