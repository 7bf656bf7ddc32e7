"""Write the results page: one file that needs no network."""

import base64
import hashlib
import os
import sys
from pathlib import Path

import jinja2
import msgspec

from jaxscale.common.errors import UsageError
from jaxscale.environments.machine import hardware
from jaxscale.output.page.data import page_data
from jaxscale.store.folders import default_folders
from jaxscale.store.runs import read_runs

PAGE_NAME = "report.html"
_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("elements.js", "charts.js", "answers.js", "findings.js", "views.js", "router.js")


def default_page(results: Path | None) -> Path:
    return (results or Path(default_folders().html_dir)) / PAGE_NAME


def write_page(results: Path, page: Path) -> str:
    """Write the page, and return the lines that say where to open it."""
    if results.exists() and not results.is_dir():
        raise UsageError(f"{results} is not a folder of results")
    script = "\n".join((_ASSETS / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(_ASSETS), autoescape=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    data = page_data(read_runs(results))
    html = templates.get_template("page.html").render(
        data=msgspec.to_builtins(data, str_keys=True),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        has_asv_site=page.with_name("index.json").exists(),
    )
    page.parent.mkdir(parents=True, exist_ok=True)
    draft = page.with_name(f".{page.name}.{os.getpid()}")
    draft.write_text(html, encoding="utf-8")
    draft.replace(page)
    return _where_to_open(page, [machine.name for machine in data.machines])


def _where_to_open(page: Path, machines: list[str]) -> str:
    # The page opens on the longest history, which in a fresh clone is not the reader's own.
    address = page.absolute().as_uri()
    here = hardware().name if sys.platform == "linux" else None
    own = f"\nthis machine's results: {address}#machine={here}" if here in machines[1:] else ""
    return f"open {address}{own}"
