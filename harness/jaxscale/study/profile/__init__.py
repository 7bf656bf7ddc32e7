"""Profile a case, and find the lines behind its time, its memory, or its change from another."""
