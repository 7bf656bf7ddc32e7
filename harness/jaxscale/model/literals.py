"""Turn the text of a variant or a size into the value that a parameter gets, and back."""

import ast
import math
import re

from jaxscale.common.errors import UsageError
from jaxscale.model.cases import Value

# As YAML, JSON and the shell spell them. As strings, `false` would be true and `inf` no number.
_WORDS: dict[str, Value] = {"true": True, "false": False, "inf": math.inf, "-inf": -math.inf}


def spelled(value: Value) -> str:
    """The text that stands for a value: a string is quoted only if it would be read as something else."""
    value = getattr(value, "item", lambda: value)()  # NumPy's scalars print their type
    if isinstance(value, str) and not re.search(r"""[,'"(\[{]""", value) and literal(value) == value:
        return value
    return repr(value)


def literal(text: str) -> Value:
    """The Python literal that the text is, or else the text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
    if not isinstance(value, str | int | float | None):
        raise UsageError(f"--vary {text}: a parameter must be a number, a string, True, False or None")
    return value


def size_of(name: str, text: str) -> int | float:
    """1e6 and 1.5e3 are meant as counts, while 2.0 stays a float."""
    try:
        amount = float(text)
    except ValueError:
        amount = math.nan
    if not 0 < amount < math.inf or (text.startswith("0") and "." not in text):
        raise UsageError(f"--size {name}={text}: a size is a positive number, such as 1000 or 1e6")
    return int(amount) if amount.is_integer() and ("." not in text or "e" in text.lower()) else amount
