"""Frozen records: what is asked for, what a launch saw, and what was concluded."""
