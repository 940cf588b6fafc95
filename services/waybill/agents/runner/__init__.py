"""The processes that run user code, and import as little as they can.

    worker ── keeper ── fork server ── runner ── a command, or the function's own children

The keeper runs no user code, so it can always kill the rest. The fork server loads the agent once. A runner
serves one attempt at a time.
"""
