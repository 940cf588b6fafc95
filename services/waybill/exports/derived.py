"""The files that follow from the receipts. The export writes them, and the check makes them again to compare."""

import json
from collections.abc import Collection
from typing import Any, NamedTuple

from waybill.exports.cases import cases_of
from waybill.exports.history import History
from waybill.exports.layout import MANIFEST, SUMMARY, Manifest, evidence_path
from waybill.exports.summary import summary


class Contents(NamedTuple):
    manifest: Manifest
    texts: dict[str, bytes]
    artifacts: dict[str, str]  # the hash of each, by path
    cases: list[str]
    lost: list[str]  # evidence that the store should have had


def contents(history: History, absent: Collection[str]) -> Contents:
    run, cases = history.run, cases_of(history.plans[-1], history.steps)
    missing = sorted(history.artifacts.keys() & absent)
    manifest = Manifest(run_id=run.id, state=run.state, receipts=run.seq, head=run.hash, absent=missing)
    texts = {MANIFEST: _json(manifest.model_dump()), SUMMARY: summary(history, cases, absent).encode()}
    texts |= {f"plans/{version}.json": _json(plan) for version, plan in enumerate(history.plans, 1)}
    artifacts = {evidence_path(sha256): sha256 for sha256 in history.artifacts if sha256 not in absent}
    for case in cases:
        texts[f"{case.folder}/plan.json"] = _json(case.plan)
        for name, value in case.files.items():
            stored: dict[str, Any] = dict(value)
            if "data" in stored:
                texts[f"{case.folder}/{name}"] = _json(stored["data"])
            elif stored["sha256"] not in absent:
                artifacts[f"{case.folder}/{name}"] = stored["sha256"]
    lost = [sha256 for sha256 in missing if history.artifacts[sha256].is_certain]
    return Contents(manifest, texts, artifacts, [case.folder for case in cases], lost)


def _json(data: Any) -> bytes:
    return json.dumps(data, indent=2, ensure_ascii=False).encode() + b"\n"
