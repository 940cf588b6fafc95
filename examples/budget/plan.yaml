# Counts the tokens of five modules, one call each, on a budget of three calls. The run stops with three done, says
# what is missing, and goes on when the budget is raised.
#
#   waybill run examples/budget/plan.yaml --id budget
#   waybill budget budget calls=5
#   waybill resume budget

name: budget

budget: {calls: 3, tokens: 200000, timeout: 5m}

agents:
  counter: {python: token_counts:count}

steps:
  - id: counts
    agent: counter
    for_each: [bisect, heapq, shlex, textwrap, fnmatch]
    item_budget: {calls: 1}
