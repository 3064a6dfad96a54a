name: help-desk
version: "1.0"
description: Two ways to find an answer, on two suites, scored in two ways.

target:
  function: bot.py:answer

pipeline:
  - name: right-fact
    scorer: contains   # each row's expected_output

matrix:
  suite: [refunds.csv, shipping.csv]
  model: [words, trigrams]
  scoring:
    usual: {}
    strict:
      pipeline:
        - {name: no-hedging, scorer: contains, config: {text: not sure, mode: none}}
