"""Mask the secrets that are known by their name. This guards the terminal and source code, which no allow-list can."""

import os
import re
from collections.abc import Iterable, Sequence

HIDDEN = "<hidden>"
_SECRET_NAME = re.compile(
    r"(TOKEN|SECRETS?|PASSW(OR)?D|PASSPHRASE|CREDENTIALS?|(API|ACCESS|SECRET|PRIVATE)[_-]?KEYS?)(?![A-Z])"
    r"|(?<![A-Z])(PAT|AUTH|AUTHORIZATION|COOKIE|BEARER|DSN|WEBHOOK|(?<=[_-])(KEY|PASS|PWD?))(?![A-Z])",
    re.IGNORECASE,
)
_ORDINARY_NAME = re.compile(
    r"[_-](FILE|PATH|DIR|SOCK)$|(?<![A-Z])((CACHE|SORT|GROUP|P?RNG|RANDOM|DATA|METRIC)[_-]KEY|(PAD|[BE]OS|PER)[_-]TOKEN)$",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"(://(?:[^\s/:@]*:|(?!git@)))([^\s/]+)(?=@)")
_ASSIGNMENT = re.compile(r"([\w-]+)=([^\s&;,]+)")
# Masking these wherever they occur would garble ordinary names and numbers.
_TOO_PLAIN = re.compile(r".{0,5}|\d{6,7}|[A-Z]?[a-z]{1,11}", re.DOTALL)

_known: set[str] = set()


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _ORDINARY_NAME.search(name)


def note_variables(variables: Iterable[tuple[str, str]]) -> None:
    """From now on, mask the secrets among these values."""
    for name, value in variables:
        found = [value, *value.splitlines()] if is_secret_name(name) else []
        found += [password for _, password in _URL_PASSWORD.findall(value)]
        found += [inner for key, inner in _ASSIGNMENT.findall(value) if is_secret_name(key)]
        # A traceback may show a value as its repr.
        _known.update(form for one in found for form in (one, repr(one)[1:-1]) if not _TOO_PLAIN.fullmatch(one.strip()))


def note_words(words: Sequence[str]) -> None:
    """The same for a command line, where a secret is `NAME=VALUE` or follows an option such as `--token`."""
    note_variables((name, value) for _, name, value in named_values(words))


def named_values(words: Sequence[str]) -> Iterable[tuple[str, str, str]]:
    """Split each word into its `NAME=` if it has one, the name or option that its value belongs to, and that value."""
    for before, word in zip(("", *words), words, strict=False):
        option = before if before.startswith("-") and "=" not in before and not word.startswith("--") else ""
        named = None if is_secret_name(option) else re.match(r"([-+]*[A-Za-z_][\w.-]*)=(?!=*$)", word)
        yield (named[0], named[1], word[named.end() :]) if named else ("", option, word)


def hide_secrets(text: str) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return _URL_PASSWORD.sub(rf"\1{HIDDEN}", text)


note_variables(os.environ.items())
