"""Read the collectives in XLA's text dumps."""

import re

_COLLECTIVE = re.compile(r" (all-reduce|all-gather|all-to-all|reduce-scatter|collective-permute)(?:-start)?\(")
_COMPUTATION = re.compile(r"^(?:ENTRY )?%?([\w.-]+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)


def collectives_in_loops(module: str) -> list[str]:
    """The collectives that the body or condition of a while loop reaches, each with the operation behind it."""
    bodies = dict(_COMPUTATION.findall(module))
    reached = list(dict.fromkeys(re.findall(r"(?:body|condition)=%?([\w.-]+)", module)))
    for name in reached:
        named = re.findall(r"[\w.-]+", bodies.get(name, ""))
        reached += [callee for callee in dict.fromkeys(named) if callee in bodies and callee not in reached]
    return [
        _described(line) for name in reached for line in bodies.get(name, "").splitlines() if _COLLECTIVE.search(line)
    ]


def added_all_gathers(before: str, after: str) -> list[str]:
    """The all-gathers that the compiler put in, where the program as written has none."""
    if re.search(r"all[-_]gather", before):
        return []
    return [_described(line) for line in after.splitlines() if re.search(r" all-gather(-start)?\(", line)]


def _described(line: str) -> str:
    kind, shape, source = (
        _COLLECTIVE.search(line),
        re.search(r"= \(?(\w+\[[\d,]*\])", line),
        re.search(r'op_name="([^"]+)"', line),
    )
    assert kind
    return kind.group(1) + (f" of {shape.group(1)}" if shape else "") + (f" for {source.group(1)}" if source else "")
