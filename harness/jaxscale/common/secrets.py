"""Know secrets by their name or as a URL's password, and hide them in any text."""

import os
import re
from collections.abc import Iterable, Sequence

HIDDEN = "<hidden>"
_SECRET_NAME = re.compile(
    r"(TOKEN|SECRETS?|PASSW(OR)?D|PASSPHRASE|CREDENTIALS?|(API|ACCESS|SECRET|PRIVATE)KEY)(?![A-Z])"
    r"|(?<![A-Z])(KEYS?|PASS|PAT|AUTH|AUTHORIZATION|COOKIE|BEARER|(?<=[_-])PWD?)(?![A-Z])",
    re.IGNORECASE,
)
_NAMES_A_PLACE = re.compile(r"[_-](FILE|PATH|DIR|SOCK)$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)([^\s/]+)(?=@)")
_ASSIGNMENT = re.compile(r"([\w-]+)=([^\s&;,]+)")
# Hiding these wherever they occur would garble messages, and protect nothing.
_TOO_PLAIN = re.compile(r".{0,3}|\d{0,5}|true|false|none|null", re.IGNORECASE | re.DOTALL)

_known: set[str] = set()


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _NAMES_A_PLACE.search(name)


def _is_a_choice(name: str, value: str) -> bool:
    """Whether it reads like a workload's own setting, as `pass=forward` and `sort_key=name` do."""
    return bool(
        re.fullmatch(r"(--)?(keys?|pass)|(?!.*(api|secret|access))[a-z_]+_key", name)
        and re.fullmatch(r"[a-z_,]+", value)
    )


def note_variables(variables: Iterable[tuple[str, str]]) -> None:
    """From now on, hide the secrets among these values."""
    for name, value in variables:
        found = [value, *value.splitlines()] if is_secret_name(name) and not _is_a_choice(name, value) else []
        found += [password for _, password in _URL_PASSWORD.findall(value)]
        found += [
            inner for key, inner in _ASSIGNMENT.findall(value) if is_secret_name(key) and not _is_a_choice(key, inner)
        ]
        # A traceback may show a value as its repr.
        _known.update(form for one in found for form in (one, repr(one)[1:-1]) if not _TOO_PLAIN.fullmatch(one.strip()))


def note_words(words: Sequence[str]) -> None:
    """The same for a command line, where a secret is `NAME=VALUE` or follows an option such as `--token`."""
    for before, word in zip(("", *words), words, strict=False):
        follows_option = before.startswith("-") and "=" not in before and not word.startswith("-")
        name, equals, value = word.partition("=")
        note_variables([(before if follows_option else "", word), (name if equals else "", value)])


def hide_secrets(text: str) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return _URL_PASSWORD.sub(rf"\1{HIDDEN}", text)


note_variables(os.environ.items())
