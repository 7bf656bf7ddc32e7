"""A user's source file as it may be sent to others. It must still run, so only what looks private is taken out."""

import json
import re
from pathlib import Path

from jaxscale.common.privacy import public_assignment, public_setting
from jaxscale.common.public_code import public_code
from jaxscale.targets.notebook import is_notebook

_SETS_A_VARIABLE = re.compile(r"^( *%(?:set_)?env +)(\w+)[ =]+(.+)", re.MULTILINE)
_SHELL_LINE = re.compile(r"^( *(?:\w+ *= *)?(?:!(?!=)|%(?:pip|conda|run|system|sx) ))(.+)", re.MULTILINE)


def public_source(path: Path) -> str:
    """Of a notebook, only the code is kept: no outputs, attachments, metadata or prose."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if not is_notebook(path):
        return public_code(text)
    cells: list[dict[str, object]] = [
        {"cell_type": "code", "metadata": {}, "execution_count": None, "outputs": [], "source": _cell(cell)}
        for cell in json.loads(text)["cells"]
    ]
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells}, indent=1) + "\n"


def _cell(cell: dict[str, str]) -> str:
    """Other cells stay as empty ones, since a place names its cell by number."""
    text = "".join(cell.get("source", "")) if cell["cell_type"] == "code" else ""
    if re.match(r"\s*%%(?!time|capture|prun|(write)?file .*\.py\n)", text):
        text = "\n".join(map(public_setting, text.split("\n")))
    text = _SETS_A_VARIABLE.sub(lambda found: found[1] + public_assignment(found[2], found[3]), text)
    return public_code(_SHELL_LINE.sub(lambda found: found[1] + public_setting(found[2]), text))
