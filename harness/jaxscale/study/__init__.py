"""Studies: which cases to compare next, for `run`, `bisect`, blame and cures. Profiles and causes live beside them."""
