# Copy this to .github/workflows/, and change the folder and the install step to suit your project.
name: Agent gate

on:
  pull_request:

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install spanscore
        run: pip install .
      # The example's model and tools are stubs, so it needs no secret and works on forks.
      - name: Run the agent on its cases
        working-directory: examples/gate
        run: >-
          spanscore run pack.yaml cases.jsonl --baseline baseline.json --rerun 2
          --summary "$GITHUB_STEP_SUMMARY" --junit results/junit.xml --report results/report.html
      - name: Keep the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: agent-gate
          path: examples/gate/results
