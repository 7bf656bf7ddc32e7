"""Which cases share a process, and which processes are alive together."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from jaxscale.environments import machine
from jaxscale.judge.summary import ByCase
from jaxscale.model.cases import Case, CaseId

Group = list[Case]
Link = tuple[CaseId, CaseId]
_MOST_MEMBERS = 12  # a side waits for all the others between two of its bursts
_BYTES_PER_RANK = 250e6  # of JAX's libraries, beside what a launch reports as its own


def groups_of(cases: Sequence[Case], earlier: ByCase, round_number: int) -> list[Group]:
    """Cases share a launch when nothing but the function and its parameters differs, and none has failed before."""
    groups = defaultdict(list)
    for case in cases:
        # An accelerator's peak of memory cannot be reset between cases.
        workload, alone = case.workload, case.id if _has_failed(case, earlier) or case.platform != "cpu" else None
        counts = (case.devices, case.ranks, case.nodes)
        where = (case.environment, case.checkout, case.setting, case.launcher, case.variants, case.copy)
        how = (workload.driver, workload.argv, workload.prepare, workload.is_compile_only)
        groups[workload.path, how, counts, where, alone].append(case)
    files = list(dict.fromkeys(case.workload.path for case in cases))
    ordered = sorted(groups.values(), key=lambda group: files.index(group[0].workload.path))
    for group in ordered:
        group.sort(key=lambda case: case.slot_order(round_number))
    # Reversing every other round cancels a steady drift.
    return ordered[::-1] if round_number % 2 else ordered


def parties_of(
    groups: Sequence[Group], links: Iterable[Link], earlier: ByCase, may_join: Callable[[Case], bool]
) -> list[list[Group]]:
    """Join the groups that `links` connect, the first links first, while they fit. The groups keep their order."""
    able = [index for index, group in enumerate(groups) if may_join(group[0]) and not _has_failed(group[0], earlier)]
    place = {case.id: index for index in able for case in groups[index]}
    party_of = {index: frozenset([index]) for index in range(len(groups))}
    sizes, room = [bytes_needed(group, earlier) for group in groups], machine.available_memory() / 2
    for one, other in links:
        if one in place and other in place:
            joined = party_of[place[one]] | party_of[place[other]]
            if len(joined) <= _MOST_MEMBERS and sum(sizes[index] for index in joined) <= room:
                party_of |= dict.fromkeys(joined, joined)
    return [[groups[index] for index in sorted(party)] for party in dict.fromkeys(party_of.values())]


def bytes_needed(group: Group, earlier: ByCase) -> float:
    peak = max((launch.memory or 0 for case in group for launch in earlier[case.id]), default=0)
    return group[0].ranks * (peak + _BYTES_PER_RANK)


def _has_failed(case: Case, earlier: ByCase) -> bool:
    return any(launch.outcome != "ok" for launch in earlier[case.id])
