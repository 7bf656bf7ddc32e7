"""The built-in suite: one asv class per family of failures."""
