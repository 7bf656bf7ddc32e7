"""A probe for each kind of evidence that a worker records."""
