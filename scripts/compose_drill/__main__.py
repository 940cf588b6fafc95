"""python3 -m scripts.compose_drill [--no-build]"""

import argparse
import json
import re
import time
from collections.abc import Callable
from typing import Any

from scripts.compose_drill.stack import Stack

AGENT = "complexity"
PATIENCE_SECONDS = 300
# Added to the demo, whose own steps may be over before Docker has sent a signal.
SLOW_STEP = {
    "id": "slow",
    "agent": AGENT,
    "wait_for": [],
    "input": {"folder": "{{ steps.sources.output.folder }}", "files": ["core/turn.py"] * 2000},
}

READ_PLAN = "import json, yaml; plan = yaml.safe_load(open('plan.yaml')); del plan['agents']; print(json.dumps(plan))"
READ_MAILBOXES = """
import asyncio, aiormq
from waybill.contracts.topology import mailbox
from waybill.settings import load_settings

async def read(agent):
    async with aiormq.Connection(load_settings().broker_url) as connection:
        try:
            await (await connection.channel()).basic_get(mailbox("default", agent))
            print("allowed")
        except aiormq.exceptions.ChannelAccessRefused:
            print("refused")

for agent in ("lister", "writer"):
    asyncio.run(read(agent))
"""


def confirm(holds: object, claim: str) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def until(what: str, look: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        if time.monotonic() > deadline:
            raise SystemExit(f"FAILED: waited {PATIENCE_SECONDS} s for {what}")
        time.sleep(0.05)
    return found


def sign_in(stack: Stack) -> None:
    code = stack.inside("orchestrator", "waybill", "console").rpartition("/")[2]
    stack.token = stack.post("sign-in", code)["session"]
    confirm("admin" in stack.post("v1/whoami")["roles"], "the console's link signs in")


def result_of(stack: Stack, run: str) -> Any:
    until("a run's end", lambda: stack.post("v1/wait", run_id=run, seconds=5)["state"] != "RUNNING")
    return stack.post("v1/status", run_id=run)


def start_slow_run(stack: Stack, plan: Any) -> tuple[str, str]:
    """Returns the run, and the worker that is running its slow step."""
    *scans, join = plan["steps"]
    run = stack.post("v1/submit", plan=plan | {"steps": [*scans, SLOW_STEP, join]})["id"]

    def worker() -> str | None:
        step = stack.post("v1/status", run_id=run)["steps"]["slow"]
        return step["worker"] if step["state"] == "WORKING" else None

    return run, until("the slow step to start", worker)


def container_of(worker: str) -> str:
    """A worker's id holds its host's name, which in Docker is the start of the container's id."""
    return worker.partition(".")[2][:12]


def kill_a_worker(stack: Stack, plan: Any, report: str) -> None:
    run, worker = start_slow_run(stack, plan)
    stack.docker("kill", container_of(worker))
    result = result_of(stack, run)
    slow = result["steps"]["slow"]
    confirm(slow["attempts"] == 2 and slow["worker"] != worker, "a killed worker's step moves to another")
    confirm(result["output"] == report and result["steps"]["report"]["state"] == "VERIFIED", "its run ends the same")


def stop_a_worker(stack: Stack, plan: Any) -> None:
    run, worker = start_slow_run(stack, plan)
    container = container_of(worker)
    stack.docker("stop", container)
    slow = result_of(stack, run)["steps"]["slow"]
    told = next(json.loads(line) for line in stack.docker("logs", container).splitlines() if "draining" in line)
    receipts = map(json.loads, stack.inside("orchestrator", "waybill", "receipts", run, "--json").splitlines())
    ended_at = max(receipt["at"] for receipt in receipts if receipt["step_id"] == "slow")
    confirm(told["timestamp"] < ended_at, "a worker is stopped in mid-step")
    confirm((slow["state"], slow["worker"], slow["attempts"]) == ("DONE", worker, 1), "it finishes the step")
    confirm(stack.docker("inspect", "--format", "{{.State.ExitCode}}", container) == "0", "and then exits 0")


def replace_everything(stack: Stack, plan: Any, report: str) -> None:
    """As an upgrade does."""
    run, worker = start_slow_run(stack, plan)
    stack.compose("up", "--detach", "--wait", "--no-build", "--force-recreate", "--scale", f"{AGENT}=3")
    result = result_of(stack, run)
    confirm(result["output"] == report, "an open run outlasts the replacement of every container")
    attempts = {step["attempts"] for step in result["steps"].values()}
    confirm(attempts == {1} and result["steps"]["slow"]["worker"] == worker, "and none of its steps repeats")


def check_secrets(stack: Stack) -> None:
    answers = stack.inside("lister", "python", "-c", READ_MAILBOXES).split()
    confirm(answers == ["allowed", "refused"], "a worker's login reads its own mailbox, and not another's")
    confirm(stack.inside("lister", "id", "-u") != "0", "a worker is not root")
    own, others = (
        set(re.findall("[0-9a-f]{64}", stack.inside(service, "grep", "-r", "", "/secrets")))
        for service in ("lister", "orchestrator")
    )
    confirm(own and others and not own & others, "a worker has none of the orchestrator's secrets")
    shown = stack.docker("inspect", *stack.containers()) + stack.compose("logs")
    confirm(not any(secret in shown for secret in own | others), "neither `inspect` nor `logs` shows a secret")


def drill(stack: Stack, build: str) -> None:
    stack.compose("up", "--detach", "--wait", build, "--scale", f"{AGENT}=3")
    confirm(len(stack.containers(AGENT)) == 3, f"the stack is healthy, with three workers for {AGENT}")
    sign_in(stack)
    report = stack.inside("orchestrator", "sh", "-c", 'waybill wait "$(waybill submit plan.yaml --id first)"')
    confirm(report.startswith("Audit of waybill"), "the demo runs")
    plan = json.loads(stack.inside("orchestrator", "python", "-c", READ_PLAN))
    kill_a_worker(stack, plan, report)
    stop_a_worker(stack, plan)
    check_secrets(stack)
    replace_everything(stack, plan, report)
    stack.compose("down")
    stack.compose("up", "--detach", "--wait", "--no-build")
    confirm(stack.post("v1/status", run_id="first")["output"] == report, "runs and tokens outlast `down` and `up`")
    again = stack.inside("orchestrator", "sh", "-c", 'waybill wait "$(waybill submit plan.yaml)"')
    confirm(again == report, "the demo runs again")


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs the demo on a new Compose stack, with faults, and removes it.")
    parser.add_argument("--no-build", action="store_true", help="use the image waybill:local as it is")
    build, stack = "--no-build" if parser.parse_args().no_build else "--build", Stack()
    print(f"starting {stack.name}", flush=True)
    try:
        drill(stack, build)
    except (SystemExit, Exception):
        print(stack.compose("logs", "--tail", "15"))
        raise
    finally:
        stack.compose("down", "--volumes", "--timeout", "5")


main()
