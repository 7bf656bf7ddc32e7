"""The user's code as it may be stored or sent to others: without what looks private."""

import re
import socket
from pathlib import Path

from jaxscale.common.privacy import STAND_IN, is_a_word
from jaxscale.common.secrets import hide_secrets, is_secret_name

FILL_IN = "FILL_IN"
_NAMED_STRING = re.compile(r"""([\w-]+)(?:(?:["']\]?|: *str)? *[=:]|(?<=[A-Z])["'],) *[rbf]?(["'])([^"'\n]+)(?=\2)""")
_STRING_OR_COMMENT = re.compile(r'''""".*?"""|"[^"\n]*"|'[^'\n]*'|#[^\n]*''', re.DOTALL)


def public_code(code: str) -> str:
    def unless_secret(found: re.Match[str]) -> str:
        return found[0].removesuffix(found[3]) + FILL_IN if is_secret_name(found[1]) else found[0]

    def without_tokens(found: re.Match[str]) -> str:
        return re.sub(r"[A-Za-z\d]{16,}", lambda run: run[0] if is_a_word(run[0]) else FILL_IN, found[0])

    code = _STRING_OR_COMMENT.sub(without_tokens, _NAMED_STRING.sub(unless_secret, hide_secrets(code)))
    code = re.sub(rf"(?<![\w/]){re.escape(str(Path.home()))}\b", "~", code) if len(Path.home().parts) > 1 else code
    code = re.sub(rf"""(?<=["'@/]){re.escape(socket.gethostname())}(?=["':/])""", "HOST", code)
    return STAND_IN.sub(FILL_IN, code)
