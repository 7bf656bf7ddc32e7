"""Benchmarks of jaxscale itself."""
