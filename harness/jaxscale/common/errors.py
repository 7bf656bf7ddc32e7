"""The errors that end a command with one line and status 2."""


class UsageError(Exception):
    """Nothing could be measured. The message names the cause and what to do next."""


class Uninstallable(UsageError):
    """One environment cannot be built on this machine, although others may be."""
