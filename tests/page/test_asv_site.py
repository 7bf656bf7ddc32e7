"""asv's own site, in headless Chromium."""

import functools
import http.server
import re
import shutil
import subprocess
import threading
from pathlib import Path

from jaxscale.targets.source import version_of
from msgspec.structs import replace
from playwright.sync_api import expect

from support import case_id, command, require, store, timed, write


def test_asvs_site(page, tmp_path):
    require(shutil.which("npm"), "npm")
    packages = [
        "jquery@3.3.1",
        "jquery.flot@0.8.3",
        "flot-orderbars@1.0.0",
        "stupid-table-plugin@1.1.3",
        "blueimp-md5@2.19.0",
        "bootstrap@3.1.1",
    ]
    subprocess.run(
        ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix", "npm", *packages], check=True
    )
    command("jaxscale init")
    write("benchmarks/workloads/app.py", "def build(): pass")
    write(
        "benchmarks/example.py",
        "from jaxscale import Cases, Family\nclass App(Family):\n cases = [Cases('workloads/app.py:build')]",
    )
    version = version_of(Path("benchmarks/workloads/app.py"))
    for patch in range(8):
        store(
            timed(
                replace(case_id(f"0.4.{20 + patch}", "benchmarks/workloads/app.py:build"), version=version),
                0.01 if patch < 4 else 0.1,
            )
        )
    command("asv publish")
    index = Path(".asv/html/index.html")
    index.write_text(re.sub(r'integrity="[^"]*"', "", index.read_text()))  # npm's copies are not minified alike

    def from_npm(route):
        name = route.request.url.rpartition("/")[2].replace(".min", "").replace("-3.3.1", "")
        path = max(Path("npm").rglob(name), key=lambda path: path.stat().st_size)
        route.fulfill(path=path, headers={"Access-Control-Allow-Origin": "*"})

    page.route(re.compile(r"^https://"), from_npm)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / ".asv/html")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/index.html")
        page.get_by_role("link", name="Regressions").click()
        expect(page.get_by_role("link", name="0.4.24").first).to_have_attribute(
            "href", re.compile(r"tag/jax-v0\.4\.24$")
        )
        page.get_by_role("link", name=re.compile("track_run")).first.click()
        expect(page.locator("#main-graph canvas").first).to_be_visible()
        page.get_by_role("link", name="Findings").click()
        expect(page.get_by_text("Can I upgrade?")).to_be_visible()
        page.get_by_role("link", name="asv's graphs").click()
        expect(page.get_by_role("link", name="Benchmark grid")).to_be_visible()
        page.close()  # it is still fetching, and would report the server's end as an error
        server.shutdown()
