import http.server
import json
import subprocess
import threading
from pathlib import Path

import pytest
from jaxscale.environments import build, select
from packaging.tags import platform_tags

from support import BIN, NEW, command, launch_once, refusal, wait_until, write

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

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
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
