"""Launch cases until the judge is satisfied: launchers, supervision and resuming."""
