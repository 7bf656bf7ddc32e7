"""Hold jaxscale's answers against plain runs of programs that are made up from a seed."""
