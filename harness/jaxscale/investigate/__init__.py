"""Bisect, blame, causes, cures and the stored history. They only choose which comparison comes next."""
