"""Model agents. `agent` and `access` are the worker's side; all else runs in a runner, on pydantic-ai."""
