"""The parts of the asv plugin, which `jaxscale.asv_plugin` loads."""
