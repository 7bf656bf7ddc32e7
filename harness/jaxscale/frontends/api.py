"""`jaxscale.run`, which the command of the same name also uses."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from jaxscale.frontends.planning import resolve
from jaxscale.measure.sweep import Stages, measuring, result_of
from jaxscale.model.findings import Result
from jaxscale.model.request import Request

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
) -> Result:
    """Measure `target` along the axes given, and judge it. The arguments are the options of `jaxscale run`.

    Launches are stored only if `results` is given. Bad input raises `UsageError`.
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
    )
    return measure(request)


def measure(request: Request) -> Result:
    plan = resolve(request)
    with measuring(request.results, "run", plan.cases) as recorder:
        result = result_of(plan, Stages(recorder).judge(plan))
        recorder.finish(result.findings)
    return result
