"""Agents for the tests. A text's first word says how it is answered, and each call is logged for counting."""

import json
import time
from pathlib import Path


def log(agent, batch):
    with Path("calls.jsonl").open("a") as file:
        file.write(json.dumps({"agent": agent, **batch}) + "\n")


def answer(item, label, confidence=0.9):
    return {"id": item["id"], "label": label, "reason": f"about {item['text'][:20]}", "confidence": confidence}


def rules(batch):
    log("rules", batch)
    return {"answers": [answer(item, "cat" if item["text"].startswith("easy") else None) for item in batch["items"]]}


def clerk(batch, ctx):
    log("clerk", batch)
    ctx.usage(cost_usd=0.01 * len(batch["items"]), calls=1)
    answers = []
    for item in batch["items"]:
        word = item["text"].split()[0]
        while word == "gate" and not Path("gate.open").exists():
            time.sleep(0.01)
        if word == "poison":
            raise ValueError("cannot stomach it")
        if word == "shy":
            answers += [answer(item, "dog")] if "problem" in item else []
        elif word == "unsure":
            answers.append(answer(item, "dog", 0.3))
        else:
            answers.append(answer(item, {"gate": "cat", "pass": None}.get(word, word)))
    return {"answers": answers[::-1]}


def mumbler(batch):
    log("mumbler", batch)
    return "Certainly! Here are your labels."
