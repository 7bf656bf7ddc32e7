"""Time reading a history, building its page and opening it: python -m tools.long_history [RELEASES ...]

The stored releases are copied under made-up numbers until there are so many.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from jaxscale.report.page import write_page
from jaxscale.store import read_runs
from playwright.sync_api import sync_playwright


def multiplied(folder: Path, releases: int) -> None:
    path = max(Path("results").glob("launches/*/*.jsonl"), key=lambda path: path.stat().st_size)
    text = path.read_text()
    stored = sorted(
        {
            launch.case.environment
            for run in read_runs(Path("results"), path.name.split("-")[1])
            for launch in run.launches
        }
    )
    (folder / "launches/copies").mkdir(parents=True)
    for copy in range(releases // len(stored)):
        renamed = text.replace('"run":"', f'"run":"{copy}')
        for index, release in enumerate(stored):
            renamed = renamed.replace(f'"{release}"', f'"9.{copy}.{index}"')
        (folder / f"launches/copies/{copy:04}-copy-0.jsonl").write_text(renamed)


def time_history(releases: int) -> None:
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder, tab = Path(name), playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        multiplied(folder, releases)
        marks = [time.monotonic()]
        for step in (
            lambda: read_runs(folder),
            lambda: write_page(folder, folder / "page.html"),
            lambda: (tab.goto((folder / "page.html").as_uri()), tab.wait_for_selector(".findings")),
        ):
            step()
            marks.append(time.monotonic())
        read, built, opened = (marks[index + 1] - marks[index] for index in range(3))
        print(f"{releases} releases: read in {read:.2f} s, page built in {built:.1f} s and opened in {opened:.2f} s")


if __name__ == "__main__":
    for count in sys.argv[1:] or ("10", "100"):
        time_history(int(count))
