"""One launch: start its ranks, watch them, and name the outcome."""
