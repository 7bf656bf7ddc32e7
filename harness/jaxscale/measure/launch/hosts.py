"""Faults of the cluster and not of the workload: a host that is lost, cannot be reached, or cannot see our files."""

import os
import re
import time
from collections import defaultdict
from pathlib import Path

from jaxscale.common.errors import UsageError
from jaxscale.common.figures import named_ranks
from jaxscale.common.secrets import hide_secrets
from jaxscale.measure.launch.transcript import Rank, Transcript

_SILENCE_S = 20.0  # NFS may show a far host's writes some seconds late
_STILL_ALIVE_S = 5.0
_LATE_START_S = 40.0  # after the last rank that did start
_KEPT = "Finished launches are kept, and the same command resumes from them"
_SHARE = "every host must see jaxscale, its cache (JAXSCALE_CACHE) and your program"


def check_hosts(transcript: Transcript, folder: Path, now: float) -> None:
    """While the launch runs."""
    started = [rank for rank in transcript.ranks if rank.hello]
    for rank in started:
        assert rank.hello
        if rank.unseen:
            raise UsageError(f"host {rank.hello.node} cannot see {rank.unseen}; {_SHARE}. {_KEPT}")
        if rank.hello.missed:
            raise UsageError(
                f"rank {rank.number} on host {rank.hello.node} did not get {', '.join(rank.hello.missed)}, so its "
                "launch is void: something there changes it as Python starts"
            )
    if silent := [rank for rank in started if _is_far(rank) and not rank.exit and now - rank.heard > _SILENCE_S]:
        raise _lost(silent)
    if missing := [rank.number for rank in transcript.ranks if not rank.hello]:
        said = (folder / "launcher.log").read_text(errors="replace")
        if unseen := re.search(r"jaxscale: (host \S+ cannot see .*)", said):
            raise UsageError(f"{unseen[1]}; {_SHARE}. {_KEPT}")
        if started and now - max(rank.began for rank in started) > _LATE_START_S:
            tail = " ".join(hide_secrets(said).split())[-300:] or "the launcher said nothing"
            raise UsageError(f"{named_ranks(missing)} did not start with the others ({tail}); {_SHARE}. {_KEPT}")


def check_links(transcript: Transcript) -> None:
    """Before ranks that wait for each other are called hung."""
    hosts = {address: hello.node for hello in transcript.hellos for address in hello.addresses}
    cut = {
        f"host {rank.hello.node} gets no answer from host {hosts[address]}"
        for rank in transcript.ranks
        for address in rank.unanswered
        if rank.hello and hosts.get(address, rank.hello.node) != rank.hello.node
    }
    if cut:
        raise UsageError(f"the network is cut: {'; '.join(sorted(cut)[:4])}. {_KEPT}")


def check_last_words(transcript: Transcript) -> None:
    """Once the launch has been stopped. A keeper outlives any end of its rank, so only its host can silence it."""
    by_host = defaultdict(list)
    for rank in transcript.ranks:
        if rank.hello:
            by_host[rank.hello.node].append(rank)
    recently = time.monotonic() - _STILL_ALIVE_S
    silent = (each for each in by_host.values() if not any(one.exit or one.heard > recently for one in each))
    gone = [rank for each in silent for rank in each if _is_far(rank)]
    if gone and not all(rank.finished for rank in gone):
        raise _lost(gone)


def has_far_ranks(transcript: Transcript) -> bool:
    return any(map(_is_far, transcript.ranks))


def _is_far(rank: Rank) -> bool:
    return rank.hello is not None and rank.hello.hostname != os.uname().nodename


def _lost(ranks: list[Rank]) -> UsageError:
    hosts = sorted({rank.hello.node for rank in ranks if rank.hello})
    return UsageError(
        f"lost host {', '.join(hosts)} with {named_ranks([rank.number for rank in ranks])}, in {ranks[0].phase}: "
        f"it has died, or can no longer write to the shared folder. {_KEPT}"
    )
