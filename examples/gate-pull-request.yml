# Copy to .github/workflows/ to fail a pull request that slows or breaks a benchmark.
name: Gate a pull request

on: pull_request

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          submodules: recursive
          lfs: true
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # Write the URL here: a pull request from a fork gets none of the repository's variables or secrets.
      - run: pip install "git+https://example.org/PUT/THE/URL/OF/jaxscale"
      - run: jaxscale run benchmarks --commits "origin/$GITHUB_BASE_REF...HEAD" --markdown "$GITHUB_STEP_SUMMARY"
