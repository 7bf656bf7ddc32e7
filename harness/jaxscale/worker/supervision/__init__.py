"""The keeper, which watches a worker from outside."""
