"""Checksums of modules, with the times at which they were taken."""

import inspect
import time
from hashlib import sha256
from importlib import import_module
from typing import Any


def checksum(module: str) -> dict[str, Any]:
    at = time.time()
    return {"module": module, "sha256": sha256(inspect.getsource(import_module(module)).encode()).hexdigest(), "at": at}


def in_order(taken: list[dict[str, Any]]) -> str:
    taken.sort(key=lambda each: each["at"])
    return "\n".join(f"{it['at'] - taken[0]['at']:4.2f} s  {it['sha256'][:16]}  {it['module']}" for it in taken)
