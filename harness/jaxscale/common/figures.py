"""Numbers, times and counts as they are written in a sentence."""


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
