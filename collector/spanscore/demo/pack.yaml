name: support-quality
description: Two scripted judges of the demo's support bot, and an alarm on the first.

tasks:
  - name: resolved
    question: Did the customer get a whole answer to what they asked?

# The model `mock` gives the first of its replies whose key is in the prompt, and else a pass.
judges:
  - name: lenient-judge
    model: mock
    replies: &apologies
      "final answer: Sorry": '{"reasoning": "[mock] The bot apologises, and gives no answer.", "resolved": "fail"}'
  - name: harsh-judge
    model: mock
    replies:
      <<: *apologies
      "There is no tool": &stumbles '{"reasoning": "[mock] The bot stumbled on the way.", "resolved": "fail"}'
      "priority": *stumbles

alerts:
  - {name: fewer-resolved, type: drift, stage: lenient-judge, learn: 200, by: service}
  - {name: no-traffic, type: silence, window: 5m}
