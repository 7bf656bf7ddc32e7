"""One small file for each kind of target. Each turns what the user named into subjects."""
