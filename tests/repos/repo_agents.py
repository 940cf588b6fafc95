"""For real workers. Each start is noted outside the product."""

import os
import subprocess
import time
from pathlib import Path

HERE = Path(__file__).parent


def coder(order, ctx):
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    with (HERE / "starts").open("a") as starts:
        starts.write(f"{ctx.step_id} {head} {os.environ.get('FLEET_WORKER')}\n")
    for name, text in order["again" if ctx.review else "files"].items():
        Path(name).write_text(text)
    if order.get("hang") and ctx.attempt == 1:
        (HERE / "hanging").write_text(os.environ["FLEET_WORKER"])
        time.sleep(600)
    return f"Edit {', '.join(order['files'])}"
