"""Keep local paths, host names and secrets out of anything that is stored or shared."""

import hashlib
import re
import socket
from collections.abc import Iterable, Mapping
from pathlib import Path

from jaxscale.common.secrets import hide_secrets, is_secret_name
from jaxscale.worker.xla_flags import flags_in

_TUNING_VARIABLE = re.compile(
    r"(OPENBLAS|GOTO|MKL|BLIS|OMP|KMP|GOMP|MPIR_CVAR|OMPI_MCA_mpi|XLA|JAX|EQX)_\w+|PJRT_NPROC|NPROC"
)
_MAY_BE_PRIVATE = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|AUTH|KEY|ADDRESS|URL", re.IGNORECASE)
_INSTALL_FOLDER = re.compile(r"""(?<![\w.])/[^"'\n:]*?/(?:(?:site|dist)-packages|lib/python3\.\d+t?(?!.*-packages))/""")
_QUOTED_FOLDER = re.compile(r"""(?<=["'])/[^"'\n]*/(?=[^"'/\n]+["'])""")
_BARE_FOLDER = re.compile(r"""(?<![\w.:/<>~)\]-])/(?:[^\s"'/:,]+/)+""")


def digest(*parts: object) -> str:
    return digest_of_text(repr(parts))


def digest_of_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:10]


def is_tuning_variable(name: str) -> bool:
    """The allow-list: variables that steer performance and hold nothing private."""
    return bool(_TUNING_VARIABLE.fullmatch(name)) and not _MAY_BE_PRIVATE.search(name) and not is_secret_name(name)


def tuning_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """The tuning variables that a launch inherits. jaxscale sets the platform and the device count itself."""
    names = sorted(set(environ) - {"JAX_PLATFORMS", "JAX_NUM_CPU_DEVICES"})
    return {name: _tuning_value(name, environ[name]) for name in names if is_tuning_variable(name)}


def public_assignment(name: str, value: str) -> str:
    return f"{name}={_tuning_value(name, value) if is_tuning_variable(name) else _stand_in(value)}"


def public_value(value: str) -> str:
    """A parameter's value, unless it holds a secret."""
    return value if hide_secrets(value) == value else _stand_in(value)


def public_variant(value: str) -> str:
    """A value of `--vary`. Two paths that end alike must still differ."""
    return value if scrub(value) == value else f"{scrub(value)}#{digest(value)[:4]}"


def _tuning_value(name: str, value: str) -> str:
    return scrub(flags_in(value).strip() if name == "XLA_FLAGS" else value)


def _stand_in(value: str) -> str:
    """Enough to tell two values apart, and too little to recover one."""
    return f"<hidden {digest(value)[:4]}>"


def scrub(text: str, hosts: Iterable[str] = ()) -> str:
    """Hide secrets, shorten absolute paths to their last part and drop host names."""
    text = _QUOTED_FOLDER.sub("", _INSTALL_FOLDER.sub("", hide_secrets(text)))
    if len(Path.home().parts) > 1:
        text = re.sub(rf"{re.escape(str(Path.home()))}(?![\w./-])", "~", text)
    text = _BARE_FOLDER.sub("", text)
    names = {part for host in (socket.gethostname(), *hosts) for part in (host, host.split(".")[0])}
    for host in sorted(names - {"", "localhost"}, key=len, reverse=True):
        text = re.sub(rf"(?<![\w.-]){re.escape(host)}(?![\w-]|\.py)", "<host>", text)
    return text.encode(errors="backslashreplace").decode()
