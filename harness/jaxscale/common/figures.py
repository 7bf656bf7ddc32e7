"""Numbers, times and counts as they are written in a sentence."""

import re
from collections.abc import Collection, Mapping


def seconds(value: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if value >= size:
            return f"{number(value / size)} {unit}"
    return f"{number(value * 1e6)} us"


def number(value: float) -> str:
    if value >= 9.95:
        return f"{value:.0f}"
    if value >= 1.95:
        return f"{value:.1f}"
    return f"{value:.3g}" if value >= 1 else f"{value:.2g}"


def duration(value: float) -> str:
    """A rough length of time."""
    if value < 90:
        return f"{max(value, 1):.0f} s"
    return f"{value / 60:.0f} min" if value < 90 * 60 else f"{value / 3600:.1f} h"


def counted(count: float, plural: str) -> str:
    singular = plural.removesuffix("es" if plural.endswith("ches") else "s")
    return f"{count:g} {singular if count == 1 else plural}"


def rounded(value: float, digits: int = 4) -> float:
    return float(f"{value:.{digits}g}")


def size_in_bytes(count: float) -> str:
    sizes = (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3))
    unit, size = next((one for one in sizes if count >= one[1]), ("", 0))
    return f"{number(count / size)} {unit}" if size else f"{count:.0f} bytes"


def compiled_figure(metric: str, value: float | None) -> str:
    """A count of flops, or of bytes."""
    if value is None:
        return "unknown"
    return f"{value:.1e}".replace("e+0", "e").replace("e+", "e") if metric == "flops" else size_in_bytes(value)


def spans(numbers: Collection[int]) -> str:
    """As in 0-3,8."""
    known = set(numbers)
    starts, ends = (sorted(one for one in known if one + step not in known) for step in (-1, 1))
    return ",".join(str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends, strict=True))


def named_ranks(numbers: Collection[int]) -> str:
    return f"rank{'s' * (len(numbers) > 1)} {spans(numbers)}"


def by_ranks(texts: Mapping[int, str]) -> list[tuple[str, str]]:
    """Each distinct text once, with the ranks that share it. Stacks differ in their threads' addresses alone."""
    alike: dict[str, list[int]] = {}
    for rank, text in texts.items():
        alike.setdefault(re.sub(r"0x[0-9a-f]+", "", text), []).append(rank)
    return [(named_ranks(ranks), texts[ranks[0]]) for ranks in alike.values()]
