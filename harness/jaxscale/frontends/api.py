"""`jaxscale.run`: the command of the same name, for Python."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from jaxscale.axes.package import parse_packages
from jaxscale.axes.variant import spelled
from jaxscale.frontends import operations
from jaxscale.frontends.checks import parse_metrics
from jaxscale.model.cases import Value
from jaxscale.model.request import Request
from jaxscale.model.results import Result

PathLike = str | os.PathLike[str]


def run(
    target: PathLike | None = None,
    *,
    args: Sequence[str] = (),
    jax: str | Sequence[str] | None = None,
    python: PathLike | Sequence[PathLike] = (),
    devices: Sequence[int] = (),
    ranks: Sequence[int] = (),
    nodes: Sequence[int] = (),
    with_: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    results: PathLike | None = None,
    platform: str = "cpu",
    mpi: str | None = None,
    launcher: str | None = None,
    hang_after: float | None = None,
    prepare: str | None = None,
    fresh: bool = False,
    fail_on: str | Sequence[str] = (),
    vary: Mapping[str, Sequence[Value]] | None = None,
    threshold: float | None = None,
    metric: str | Sequence[str] = (),
    budget: float | None = None,
    module: str | None = None,
    commits: str | Sequence[str] = (),
    package: Mapping[str, str | Sequence[str]] | None = None,
    size: Mapping[str, Sequence[float]] | None = None,
    growth: float | None = None,
    scaling: str | None = None,
    compile_only: bool = False,
) -> Result:
    """Measure `target` along the axes given, and judge it. The arguments are the options of `jaxscale run`.

    Launches are stored only if `results` is given. Bad input raises `UsageError`. The result's `status` is the
    command's exit status, and its `problems` are empty exactly when that is 0.
    """
    request = Request(
        target=None if target is None else os.fspath(target),
        args=tuple(args),
        jax=jax if jax is None or isinstance(jax, str) else ",".join(jax),
        python=tuple(os.fspath(path) for path in ([python] if isinstance(python, str | os.PathLike) else python)),
        devices=tuple(devices),
        ranks=tuple(ranks),
        nodes=tuple(nodes),
        extras=(with_,) if isinstance(with_, str) else tuple(with_),
        env=tuple(f"{name}={value}" for name, value in (env or {}).items()),
        timeout_s=timeout,
        results=None if results is None else Path(results),
        platform=platform,
        mpi=mpi,
        launcher=launcher,
        hang_after_s=hang_after,
        prepare=prepare,
        fresh=fresh,
        fail_on=(fail_on,) if isinstance(fail_on, str) else tuple(fail_on),
        vary=tuple((name, tuple(map(spelled, values))) for name, values in (vary or {}).items()),
        threshold=threshold,
        metrics=parse_metrics([metric] if isinstance(metric, str) else metric),
        budget_s=budget,
        module=module,
        commits=(commits,) if isinstance(commits, str) else tuple(commits),
        packages=parse_packages(
            [f"{name}={each if isinstance(each, str) else ','.join(each)}" for name, each in (package or {}).items()]
        ),
        sizes=tuple(
            (name, tuple(str(one).removesuffix(".0") for one in values)) for name, values in (size or {}).items()
        ),
        growth=growth,
        scaling=scaling,
        compile_only=compile_only,
    )
    return operations.run(request)
