"""Watch how a program uses JAX, in a launch that is neither timed nor sampled, since watching slows it."""
