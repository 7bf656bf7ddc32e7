"""This host's addresses, and those of its peers that have stopped answering."""

from __future__ import annotations

import contextlib
import os
import re
import socket
import struct

from jaxscale.worker.limits import read_text

_ESTABLISHED, _CONNECTING = "01", "02"
_LEAST_RETRIES = 3  # each waits twice as long as the last, so this takes over a second


def own_addresses() -> list[str]:
    found = re.findall(r"\|-- (\S+)\n\s+/32 host LOCAL", read_text("/proc/net/fib_trie"))
    return sorted({address for address in found if not address.startswith("127.")})


def unanswered(pid: int) -> list[str]:
    """The IPv4 addresses to which this process's TCP connections send again and again, and get no acknowledgement."""
    own = set()
    with contextlib.suppress(OSError):
        own = {os.readlink(entry) for entry in os.scandir(f"/proc/{pid}/fd")}
    addresses = set()
    for row in map(str.split, (read_text("/proc/net/tcp") + read_text("/proc/net/tcp6")).splitlines()):
        # Retransmissions, or probes where the host has no route left. A full receiver answers those.
        is_open = row[3] in (_ESTABLISHED, _CONNECTING) and f"socket:[{row[9]}]" in own
        if is_open and max(int(row[6], 16), int(row[8])) >= _LEAST_RETRIES:
            addresses.add(socket.inet_ntoa(struct.pack("=I", int(row[2].partition(":")[0][-8:], 16))))
    return sorted(addresses)
