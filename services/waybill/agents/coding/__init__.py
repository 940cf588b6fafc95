"""Claude Code, Codex and Cursor, run headless. `work` drives a tool; each tool's file knows its flags and events."""

from waybill.agents.coding.claude import Claude
from waybill.agents.coding.codex import Codex
from waybill.agents.coding.cursor import Cursor
from waybill.agents.coding.tool import Tool

TOOLS: dict[str, type[Tool]] = {"claude": Claude, "codex": Codex, "cursor": Cursor}
