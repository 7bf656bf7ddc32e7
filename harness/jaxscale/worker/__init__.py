"""Runs inside the environment under test: Python 3.9 or later, the standard library, and that environment."""
