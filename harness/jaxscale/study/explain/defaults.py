"""Ask a release which XLA flags and jax.config options it has, and what their defaults are."""

import functools
import json
import re
from pathlib import Path

from jaxscale.environments.existing import run_python
from jaxscale.model.cases import Value
from jaxscale.model.environments import Environment
from jaxscale.study.explain.hidden_flags import flags_in

# XLA prints its flags and exits when it first reads --help, so the options are printed before that.
_PROBE = """
import json, jax
print(json.dumps({k: v for k, v in jax.config.values.items() if isinstance(v, (bool, int, str))}), flush=True)
jax.jit(lambda x: x + 1)(1.0)
"""
_OPTIONS = """
import jax, jaxlib
options = jax._src.lib.xla_client.CompileOptions()
options.executable_build_options.debug_options.xla_dump_to = ""
print(options.SerializeAsString().hex(), jaxlib.__path__[0], sep="\\n")
"""
_CUT_HELP = range(14_000, 17_000)  # bytes, with whatever else is logged
_IRRELEVANT = re.compile(r"dump|log|debug_info|traceback|_cache|platform|fast_m|_id$")
_PLATFORMS = {"cpu": "cpu", "gpu": "gpu|cuda|rocm", "tpu": "tpu(?!t)"}


@functools.cache
def defaults_of(environment: Environment) -> dict[str, Value]:
    """XLA's flags keep their leading dashes. Deprecated ones are left out, since the release ignores them."""
    done = run_python(environment.python, environment.bytecode, _PROBE, XLA_FLAGS="--help")
    options = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    flags = re.findall(r"^\s*(--xla_\w+)=(\S*)\s+\w+\s+(.*)$", done.stdout + done.stderr, re.MULTILINE)
    live = {name: value.strip('"') for name, value, text in flags if not re.match(r"\W*deprecated", text, re.I)}
    if len(done.stderr) in _CUT_HELP:
        said = run_python(environment.python, environment.bytecode, _OPTIONS, XLA_FLAGS="").stdout
        hexadecimal, where = ["", "/", *said.splitlines()][-2:]
        listed = {name for name, *_ in flags}
        live |= {
            name: value
            for name, value in flags_in(bytes.fromhex(hexadecimal), Path(where)).items()
            if name not in listed
        }
    return {**(options[0] if options else {}), **live}


def is_for(platform: str, name: str) -> bool:
    return bool(re.search(_PLATFORMS[platform], name))


def is_for_another_than(platform: str, name: str) -> bool:
    return not is_for(platform, name) and any(is_for(other, name) for other in _PLATFORMS)


def changed_defaults(before: dict[str, Value], after: dict[str, Value]) -> dict[str, Value]:
    """For each setting whose default changed, or that is new and on, the value that undoes it."""
    if not before:
        return {}
    changed = {name: before[name] for name in after if name in before and before[name] != after[name]}
    switched_on = {name: value for name, value in after.items() if name not in before and value in (True, "true")}
    new = {
        name: "false" if value == "true" else False
        for name, value in switched_on.items()
        if isinstance(value, bool | str)
    }
    return {name: value for name, value in (changed | new).items() if not _IRRELEVANT.search(name)}
