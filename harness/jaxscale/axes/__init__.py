"""One small file for each axis."""
