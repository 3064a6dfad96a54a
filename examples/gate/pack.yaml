name: support-gate
version: "1.0"
description: Runs the support agent on each case, and checks the tools that it calls.

target:
  function: agent.py:answer
  prompt: {file: prompt.md}

pipeline:
  - name: right-tools
    scorer: trajectory   # against each case's expected_tools
  - name: no-errors
    scorer: no_errors
  - name: answers
    scorer: has_answer
