"""The comparisons that stored runs can answer."""
