"""What an export's folder holds."""

import re
from typing import Literal

from pydantic import Field

from waybill.contracts.calls import Message
from waybill.contracts.receipt import ChainedReceipt, RunState, receipt_json
from waybill.contracts.values import Sha256
from waybill.core.turn import StoredReceipt

MANIFEST = "manifest.json"
RECEIPTS = "receipts.jsonl"
SUMMARY = "README.md"
GIT_FILES = {
    ".gitattributes": b"# Evidence is checked by its hash, so git must not convert it.\n* -text -ident\n",
    ".gitignore": b"# Whatever the repository ignores, an export is committed whole.\n!*\n.waybill/\n.DS_Store\n",
}

_LINE = re.compile(rb'(\{.*),"hash":"([0-9a-f]{64})"\}\s*', re.DOTALL)


class Manifest(Message):
    # The check makes the derived files again and compares them, so any change in how they are made is a new format.
    format: Literal[1] = 1
    run_id: str
    state: RunState
    receipts: int
    head: Sha256 = Field(description="The hash of the last receipt, which depends on all before it")
    absent: list[Sha256] = Field(description="Named by the receipts, and not in the store at the time")


def evidence_path(sha256: str) -> str:
    return f"evidence/{sha256}"


def slug(text: str) -> str:
    """A name that every file system and shell takes."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-")[:60] or "x"


def line_of(receipt: ChainedReceipt) -> bytes:
    """The bytes that were hashed, with the hash as a last field."""
    return receipt_json(dict(receipt)) + b"\n"


def stored_in(line: bytes, run_id: str, seq: int) -> StoredReceipt | None:
    found = _LINE.fullmatch(line)
    return StoredReceipt(run_id, seq, found[1] + b"}", found[2].decode()) if found else None
