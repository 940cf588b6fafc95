# An expert panel: one agent in three roles, none of which hears the others. Each is told the plan's goal.
#
#   waybill run examples/teams/panel.yaml

goal: Decide whether a team of four should split its web application into services.

steps:
  - {id: operations, agent: writer, wait_for: [], role: You run systems in production., input: Give your view.}
  - {id: security, agent: writer, wait_for: [], role: You are a security engineer., input: Give your view.}
  - {id: finance, agent: writer, wait_for: [], role: You pay the bills., input: Give your view.}

  - id: verdict
    agent: commander
    wait_for: [operations, security, finance]
    input: Give a verdict, and say where the panel disagrees.
