# Copy to .github/workflows/ to fail a JAX upgrade that slows or breaks your workload.
name: Gate a JAX upgrade

on:
  workflow_dispatch:
    inputs:
      releases:
        description: The release in use, then the candidate
        default: 0.4.31,latest

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install jaxscale from the git URL in the repository variable JAXSCALE_SOURCE
        env:
          SOURCE: ${{ vars.JAXSCALE_SOURCE }}
        run: pip install "git+$SOURCE"
      - env:
          RELEASES: ${{ inputs.releases }}
        run: jaxscale run workloads/train_step.py:build --jax "$RELEASES" --with . --markdown "$GITHUB_STEP_SUMMARY"
