#!/usr/bin/env bash
#SBATCH --job-name=jaxscale
#SBATCH --nodes=2
#SBATCH --exclusive
#SBATCH --time=01:00:00
# Usage: sbatch scaling.sbatch TARGET [OPTIONS]
# Compute nodes often have no network, so first run this on a login node: jaxscale releases --build latest
jaxscale doctor
jaxscale run --nodes 1,2 --ranks 2,4 "$@"
