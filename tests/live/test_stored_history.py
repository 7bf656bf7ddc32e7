"""`asv compare` on the history that comes with the project."""

import re

import pytest

from support import ROOT, command

UNITS = {"ns": 1e-9, "μs": 1e-6, "µs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1.0}


def timed_rows(table):
    """Each row's two figures in seconds, and its ratio."""
    figure = rf"\s*([\d.]+)(?:±[\d.]+)? ?({'|'.join(UNITS)})\s*\|"
    for found in re.finditer(rf"\|{figure}{figure}\s*~?([\d.]+)\s*\|", table):
        yield float(found[1]) * UNITS[found[2]], float(found[3]) * UNITS[found[4]], float(found[5])


@pytest.mark.parametrize(
    ("releases", "most_lines"), [("0.6.2 0.7.0", 100), ("0.12.1 0.12.2", 100), ("0.4.13 0.12.2", 300)]
)
def test_the_table_is_short_and_each_ratio_follows_from_its_figures(releases, most_lines):
    table = command(f"asv compare {releases}", cwd=ROOT).stdout
    rows = list(timed_rows(table))
    assert len(table.splitlines()) <= most_lines
    assert len(rows) >= 15
    assert [ratio for *_, ratio in rows] == [pytest.approx(new / old, rel=0.06, abs=0.01) for old, new, _ in rows]
