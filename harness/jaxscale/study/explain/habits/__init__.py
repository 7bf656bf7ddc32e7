"""The causes that lie in the user's own code. Each is one file, with its evidence, its advice and its edits."""

from jaxscale.study.explain.habits import (
    both_branches,
    call_overhead,
    captured_constant,
    eager,
    host_sync,
    no_donation,
    unrolled_loop,
)

# The likeliest to win much come first.
HABITS = {
    "eager": eager.sign,
    "unrolled-loop": unrolled_loop.sign,
    "both-branches": both_branches.sign,
    "no-donation": no_donation.sign,
    "call-overhead": call_overhead.sign,
    "captured-constant": captured_constant.sign,
    "host-sync": host_sync.sign,
}
