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
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install jaxscale from the git URL in the repository variable JAXSCALE_SOURCE
        env:
          SOURCE: ${{ vars.JAXSCALE_SOURCE }}
        run: pip install "git+$SOURCE"
      - run: jaxscale run benchmarks --commits "origin/$GITHUB_BASE_REF...HEAD" --markdown "$GITHUB_STEP_SUMMARY"
