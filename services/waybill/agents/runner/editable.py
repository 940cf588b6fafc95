"""A project that is installed editable points at the user's checkout, so a worktree's tests would test that instead."""

import os
from collections.abc import Mapping
from pathlib import Path

CHECKOUT_VARIABLE = "WAYBILL_CHECKOUT"


def led_to_worktree(environment: Mapping[str, str]) -> dict[str, str]:
    """Every Python that starts with this environment runs python_start/sitecustomize.py, whichever install it is."""
    if CHECKOUT_VARIABLE not in environment:
        return dict(environment)
    entries = [str(Path(__file__).with_name("python_start")), environment.get("PYTHONPATH")]
    return {**environment, "PYTHONPATH": os.pathsep.join(filter(None, entries))}
