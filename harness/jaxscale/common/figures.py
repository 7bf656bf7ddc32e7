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


def counted(count: float, plural: str) -> str:
    return f"{count:g} {plural.removesuffix('s') if count == 1 else plural}"


def rounded(value: float, digits: int = 4) -> float:
    return float(f"{value:.{digits}g}")
