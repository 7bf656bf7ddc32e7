"""Time reading a history, building its page and opening it: python -m tools.long_history [COPIES ...]

Each copy of the stored history gets made-up release numbers.
"""

import itertools
import shutil
import sys
import tempfile
import time
from pathlib import Path

from jaxscale.publish.page.page import write_page
from jaxscale.store.runs import content_of, read_runs, stored_files
from playwright.sync_api import sync_playwright


def multiplied(folder: Path, copies: int) -> None:
    releases = {launch.case.environment for run in read_runs(Path("results")) for launch in run.launches}
    (folder / "launches/copies").mkdir(parents=True)
    for copy, path in itertools.product(range(copies), stored_files(Path("results"))):
        text = content_of(path).decode().replace('"run":"', f'"run":"{copy}')
        for release in releases:
            text = text.replace(f'"{release}"', f'"{copy + 1}{release}"')
        (folder / f"launches/copies/{copy:04}{path.name.removesuffix('.gz')}").write_text(text)


def time_history(copies: int, chromium: str) -> None:
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder, tab = Path(name), playwright.chromium.launch(executable_path=chromium).new_page()
        multiplied(folder, copies)
        marks = [time.monotonic()]
        for step in (
            lambda: read_runs(folder),
            lambda: write_page(folder, folder / "page.html"),
            lambda: (tab.goto((folder / "page.html").as_uri(), wait_until="commit"), tab.wait_for_selector(".answer")),
            lambda: tab.wait_for_selector(".chart circle", state="attached"),
        ):
            step()
            marks.append(time.monotonic())
        read, built, text, chart = (after - before for before, after in itertools.pairwise(marks))
        megabytes = (folder / "page.html").stat().st_size / 1e6
        print(
            f"{copies}x the history: read in {read:.2f} s; {megabytes:.1f} MB built in {built:.1f} s; "
            f"its text shown in {text:.2f} s, and its chart in {text + chart:.2f} s"
        )


if __name__ == "__main__":
    browser = shutil.which("chromium") or sys.exit("chromium is not on the PATH; install Debian's package of that name")
    for count in sys.argv[1:] or ("1", "10"):
        time_history(int(count), browser)
