"""JAX releases, and the environments that run them."""
