"""Turn a request into cases and the comparisons between them."""
