"""The command, the Python API, the asv plugin, `doctor` and `init`: each turns a request into a plan."""
