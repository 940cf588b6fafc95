agents:
  gauge:
    python: disk:measure
