"""What a reader should know before trusting a result."""

from collections.abc import Sequence

from jaxscale.model.launches import Launch

_DISTURBING_CORES = 0.4


def warnings_for(launches: Sequence[Launch]) -> list[str]:
    found = []
    for launch in launches:
        case, context = launch.case, launch.context
        if context.devices_seen not in (None, case.devices):
            found.append(
                f"{case.workload} overrides the device count: it ran with {context.devices_seen} devices, "
                f"not the {case.devices} asked for"
            )
        if case.environment[:1].isdigit() and context.jax != case.environment.split()[0]:
            found.append(
                f"{case.workload} imported jax {context.jax} in the environment of {case.environment}; check PYTHONPATH"
            )
        if context.ambient:
            settings = " ".join(f"{name}={value}" for name, value in context.ambient.items())
            found.append(f"these variables are set in your shell, and the launches inherited them: {settings}")
    loads = [launch.context.other_load for launch in launches if launch.context.other_load >= _DISTURBING_CORES]
    if 4 * len(loads) > len(launches):
        found.append(
            f"other programs kept up to {max(loads):g} cores busy during {len(loads)} of {len(launches)} launches; "
            "their load widens intervals, and can itself set off a blow-up"
        )
    return list(dict.fromkeys(found))
