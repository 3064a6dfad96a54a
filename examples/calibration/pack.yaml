# Two scripted judges, so that it runs with no key. The model `mock` gives the first of its replies
# whose key is in the prompt, and else a pass. Name real models in their place.
name: helpful-replies
tasks:
  - name: helpful
    question: Does the reply give the customer what they need?
judges:
  - name: lenient
    model: mock
    replies:
      I cannot: &refuses '{"reasoning": "[mock] It refuses.", "helpful": "fail"}'
  - name: careful
    model: mock
    replies:
      I cannot: *refuses
      lovely day: '{"reasoning": "[mock] It is polite, and answers nothing.", "helpful": "fail"}'
