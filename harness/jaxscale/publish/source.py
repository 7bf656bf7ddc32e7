"""A user's source file as it may be sent to others. It must still run, so only what looks private is taken out."""

import json
import re
import socket
from pathlib import Path

from jaxscale.axes.commands import FILL_IN
from jaxscale.common.privacy import STAND_IN, is_a_word, public_assignment, public_setting
from jaxscale.common.secrets import hide_secrets, is_secret_name
from jaxscale.targets.notebook import is_notebook

_NAMED_STRING = re.compile(r"""([\w-]+)(?:(?:["']\]?|: *str)? *[=:]|(?<=[A-Z])["'],) *[rbf]?(["'])([^"'\n]+)(?=\2)""")
_STRING_OR_COMMENT = re.compile(r'''""".*?"""|"[^"\n]*"|'[^'\n]*'|#[^\n]*''', re.DOTALL)
_SETS_A_VARIABLE = re.compile(r"^( *%(?:set_)?env +)(\w+)[ =]+(.+)", re.MULTILINE)
_SHELL_LINE = re.compile(r"^( *(?:\w+ *= *)?(?:!(?!=)|%(?:pip|conda|run|system|sx) ))(.+)", re.MULTILINE)


def public_source(path: Path) -> str:
    """Of a notebook, only the code is kept: no outputs, attachments, metadata or prose."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if not is_notebook(path):
        return _code(text)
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
    return _code(_SHELL_LINE.sub(lambda found: found[1] + public_setting(found[2]), text))


def _code(code: str) -> str:
    def unless_secret(found: re.Match[str]) -> str:
        return found[0].removesuffix(found[3]) + FILL_IN if is_secret_name(found[1]) else found[0]

    def without_tokens(found: re.Match[str]) -> str:
        return re.sub(r"[A-Za-z\d]{16,}", lambda run: run[0] if is_a_word(run[0]) else FILL_IN, found[0])

    code = _STRING_OR_COMMENT.sub(without_tokens, _NAMED_STRING.sub(unless_secret, hide_secrets(code)))
    code = re.sub(rf"(?<![\w/]){re.escape(str(Path.home()))}\b", "~", code) if len(Path.home().parts) > 1 else code
    code = re.sub(rf"""(?<=["'@/]){re.escape(socket.gethostname())}(?=["':/])""", "HOST", code)
    return STAND_IN.sub(FILL_IN, code)
