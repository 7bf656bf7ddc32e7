"""Compile a call for its devices, in place of making it."""
