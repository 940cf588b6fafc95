"""The names of branches."""

import re
from typing import Any

# What `git check-ref-format --branch` refuses.
_NO_BRANCH = re.compile(r"^[-/]|^(HEAD|@|)$|[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|[./]$")


def own_branch(run_id: str) -> str:
    return "waybill/" + re.sub(r":|\.(?=\.|$|lock$)", lambda found: f"%{ord(found[0]):02X}", run_id)


def branch_fault(name: Any) -> str | None:
    if not isinstance(name, str) or len(name) > 200 or _NO_BRANCH.search(name) or name.startswith("refs/"):
        return f"{name!r} is not a branch's name, such as waybill/review"
    return None
