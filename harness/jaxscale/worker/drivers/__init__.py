"""A driver for each kind of target: it runs the user's code, and times it."""
