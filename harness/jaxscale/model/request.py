"""What the user asked for, before any of it is checked or resolved."""

from pathlib import Path

from msgspec import Struct


class Request(Struct, frozen=True):
    """The options of `run`, `explain` and `bisect`, from the command line or from Python."""

    target: str | None = None
    args: tuple[str, ...] = ()
    jax: str | None = None
    python: tuple[str, ...] = ()
    devices: tuple[int, ...] = ()
    ranks: tuple[int, ...] = ()
    nodes: tuple[int, ...] = ()
    extras: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    timeout_s: float | None = None
    results: Path | None = None
    platform: str = "cpu"
    mpi: str | None = None
    launcher: str | None = None
    hang_after_s: float | None = None
    prepare: str | None = None
    fresh: bool = False
    fail_on: tuple[str, ...] = ()
    vary: tuple[tuple[str, tuple[str, ...]], ...] = ()
    threshold: float | None = None
    metrics: tuple[str, ...] = ()
    budget_s: float | None = None
    module: str | None = None
    commits: tuple[str, ...] = ()
    packages: tuple[tuple[str, tuple[str, ...]], ...] = ()
    sizes: tuple[tuple[str, tuple[str, ...]], ...] = ()
    growth: float | None = None
    scaling: str | None = None
    compile_only: bool = False
