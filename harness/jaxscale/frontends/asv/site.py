"""Finish asv's site: mend it for dotted ids, and put jaxscale's own page beside it."""

import json
from pathlib import Path

from jaxscale.publish.page.page import PAGE_NAME, write_page

_MENDS = (
    # Without the dots, a link to a range of releases paints the whole graph red.
    ("graphdisplay.js", "/^([a-z0-9]+)-([a-z0-9]+)$/", "/^([a-z0-9.]+)-([a-z0-9.]+)$/"),
    # 0.9.0 is a prefix of 0.9.0.1.
    ("asv.js", "full_commit_hash.startsWith(commit_hash)", "full_commit_hash === commit_hash"),
    (
        "index.html",
        '<li id="nav-li-regressions">',
        f'<li><a href="{PAGE_NAME}">Findings</a></li><li id="nav-li-regressions">',
    ),
)


def finish_site(results: Path, html: Path) -> str:
    """Mend the site and add jaxscale's page. Returns the lines that say where to open that."""
    for name, old, new in _MENDS:
        path = html / name
        path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    # The front page asks for a graph of every benchmark, measured or not.
    for name in json.loads((html / "index.json").read_text(encoding="utf-8"))["benchmarks"]:
        if not (graph := html / "graphs/summary" / f"{name}.json").exists():
            graph.parent.mkdir(parents=True, exist_ok=True)
            graph.write_text("[]")
    return write_page(results, html / PAGE_NAME)
