"""A folder with a job, its data and its agents."""

import csv
import json
import shutil
from pathlib import Path

TEAM = {name: {"python": f"stage_agents:{name}", "concurrency": 1} for name in ("rules", "clerk", "mumbler")}
TAXONOMY = {"name": "pets", "version": 1, "labels": ["cat", "dog", "fish"]}
COMMAND = ("batch", "job.json", "data.csv", "--column", "text", "--to", "out.csv")


class Desk:
    def __init__(self, folder):
        self.folder = folder
        shutil.copy(Path(__file__).with_name("stage_agents.py"), folder)
        self.job()

    def job(self, **keys):
        job = {"agent": "clerk", "prompt": "Which pet?", "taxonomy": TAXONOMY, "batch": {"items": 4}} | keys
        (self.folder / "job.json").write_text(json.dumps(job, indent=1))

    def data(self, texts, **columns):
        with (self.folder / "data.csv").open("w", newline="") as file:
            rows = zip(range(len(texts)), texts, *columns.values(), strict=True)
            csv.writer(file).writerows([["n", "text", *columns], *rows])

    def output(self, *names):
        with (self.folder / "out.csv").open(newline="", encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        return [tuple(row[name] for name in names) if names[1:] else row[names[0]] for row in rows]

    def calls(self, agent="clerk"):
        path = self.folder / "calls.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [call for call in map(json.loads, lines) if call["agent"] == agent]

    def batches(self, agent="clerk"):
        return [[item["text"] for item in call["items"]] for call in self.calls(agent)]

    def asked(self, agent="clerk"):
        return [text for batch in self.batches(agent) for text in batch]

    def forget_calls(self):
        (self.folder / "calls.jsonl").unlink()
