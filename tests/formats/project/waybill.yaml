repos:
  app: {url: app}
agents:
  work: {python: "stored_agents:work"}
  coder: {python: "stored_agents:edit", capabilities: [edit]}
  tests: {command: [test, -f, new.txt]}
