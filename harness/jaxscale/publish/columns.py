"""Lay out a table in 80 columns without breaking a word."""

import textwrap
from collections.abc import Sequence

from jaxscale.common.progress import one_line

WIDTH = 80
_GAP = "  "


def lay_out(headers: Sequence[str], rows: Sequence[Sequence[str]], optional: Sequence[str] = ()) -> str:
    """The first column holds labels, which wrap at spaces or take a line of their own where they must.

    Empty columns are left out, and so are `optional` ones, first to last, while that is too wide. If the others are
    still too many, they continue in a further table.
    """
    table = [[one_line(cell) for cell in row] for row in (headers, *rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    shown = [index for index in range(1, len(headers)) if any(row[index] for row in rows)]

    def room(columns: Sequence[int]) -> int:
        return WIDTH - sum(widths[index] + len(_GAP) for index in columns)

    for name in optional:
        if room(shown) < widths[0]:
            shown = [index for index in shown if headers[index] != name]
    parts: list[list[int]] = [[]]
    for index in shown:
        if parts[-1] and room([*parts[-1], index]) < 0:
            parts.append([])
        parts[-1].append(index)
    blocks = []
    for part in parts:
        label_width = max(min(widths[0], room(part)), 0)
        cells = ("".join(_GAP + row[index].rjust(widths[index]) for index in part) for row in table)
        blocks.append("\n".join(_row(row[0], text, label_width) for row, text in zip(table, cells, strict=True)))
    return "\n\n".join(blocks)


def _row(label: str, cells: str, label_width: int) -> str:
    """A label that is too long for its column ends beside the cells, or above them."""
    lines = textwrap.wrap(label, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False) or [""]
    if len(lines[-1]) > label_width:
        lines.append("")
    return "\n".join([*lines[:-1], (lines[-1].ljust(label_width) + cells).rstrip()])
