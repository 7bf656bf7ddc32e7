"""Keep local paths, host names and secrets out of anything that is stored or shared."""

import hashlib
import re
import socket
from collections.abc import Iterable, Mapping
from pathlib import Path

_TUNING_VARIABLE = re.compile(
    r"(OPENBLAS|GOTO|MKL|BLIS|OMP|KMP|GOMP|MPIR_CVAR|OMPI_MCA_mpi|XLA|JAX|EQX)_\w+|PJRT_NPROC|NPROC"
)
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|AUTH|KEY|ADDRESS|URL", re.IGNORECASE)
_INSTALL_FOLDER = re.compile(r"""(?<![\w.])/[^"'\n:]*?/(?:(?:site|dist)-packages|lib/python3\.\d+t?(?!.*-packages))/""")
_QUOTED_FOLDER = re.compile(r"""(?<=["'])/[^"'\n]*/(?=[^"'/\n]+["'])""")
_BARE_FOLDER = re.compile(r"""(?<![\w.:/<>~)\]-])/(?:[^\s"'/:,]+/)+""")


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:10]


def is_tuning_variable(name: str) -> bool:
    """The allow-list: variables that steer performance and hold nothing private."""
    return bool(_TUNING_VARIABLE.fullmatch(name)) and not _SECRET_NAME.search(name)


def tuning_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """Those that a launch inherits: jaxscale sets the platform and the device count itself."""
    names = sorted(set(environ) - {"JAX_PLATFORMS", "JAX_NUM_CPU_DEVICES"})
    return {name: scrub(environ[name]) for name in names if is_tuning_variable(name)}


def public_assignment(name: str, value: str) -> str:
    return f"{name}={scrub(value) if is_tuning_variable(name) else f'<hidden {digest(value)[:4]}>'}"


def scrub(text: str, hosts: Iterable[str] = ()) -> str:
    """Shorten absolute paths to their last part and drop host names."""
    text = _QUOTED_FOLDER.sub("", _INSTALL_FOLDER.sub("", text))
    if len(Path.home().parts) > 1:
        text = re.sub(rf"{re.escape(str(Path.home()))}(?![\w./-])", "~", text)
    text = _BARE_FOLDER.sub("", text)
    names = {part for host in (socket.gethostname(), *hosts) for part in (host, host.split(".")[0])}
    for host in sorted(names - {"", "localhost"}, key=len, reverse=True):
        text = re.sub(rf"(?<![\w.-]){re.escape(host)}(?![\w-]|\.py)", "<host>", text)
    return text.encode(errors="backslashreplace").decode()
