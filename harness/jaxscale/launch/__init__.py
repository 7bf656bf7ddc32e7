"""Start the ranks of one launch, watch them, and say what happened."""
