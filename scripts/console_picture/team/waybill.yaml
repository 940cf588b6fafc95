agents:
  scout: {python: cast:scout}
  reader: {python: cast:reader, concurrency: 6}
  coder: {python: cast:coder, capabilities: [read, edit]}
  tests: {command: [python3, -m, compileall, billing]}
  writer: {python: cast:writer}
  editor: {python: cast:editor}
  bench: {command: [python3, replay.py]}
repos:
  shop: {url: shop, branch: main}
