"""Joins the scans into one short report."""

from pydantic import BaseModel
from sources import Finding, Sources, read

SHOWN = 3  # in each section
WIDTH = 100


class Section(BaseModel):
    title: str
    findings: list[Finding]


class Audit(BaseModel):
    sources: Sources
    sections: list[Section]


def write(audit: Audit) -> str:
    sources = audit.sources
    if not sources.files and not sources.unread:
        return f"Audit of {sources.folder.name}: it has no Python files"
    lines = [f"Audit of {sources.folder.name}. Python files read: {len(sources.files)}"]
    for section in audit.sections:
        lines += ["", _heading(section.title, len(section.findings))]
        for finding in section.findings[:SHOWN]:
            code = read(sources.folder / finding.file).split("\n")[finding.line - 1]
            lines += [f"  {finding.file}:{finding.line}  {_short(finding.note)}", f"    | {_short(code)}"]
    if sources.unread:
        lines += ["", _heading("Not read", len(sources.unread))]
        lines += [f"  {name}: {_short(reason)}" for name, reason in list(sources.unread.items())[:SHOWN]]
    return "\n".join(lines)


def _heading(title: str, count: int) -> str:
    return f"{title}: {count or 'none'}" + (f" (the first {SHOWN})" if count > SHOWN else "")


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= WIDTH else text[:WIDTH] + "…"
