"""python3 -m scripts.compose_drill [--no-build]"""

import argparse
import json
import re
import time
from collections.abc import Callable
from typing import Any

from scripts.compose_drill.stack import Stack

AGENT = "complexity"  # the slowest of the demo's, and the name of its step
PATIENCE_SECONDS = 300
TRIES = 5  # a step may end just before the signal reaches its worker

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


def interrupt(stack: Stack, plan: object, verb: str) -> tuple[str, str, Any, Any]:
    """Returns the run, the container that was hit, and the step before and after."""
    containers = stack.containers(AGENT)
    run = stack.post("v1/submit", plan=plan)["id"]

    def step_in(*states: str) -> Any:
        step = stack.post("v1/status", run_id=run)["steps"].get(AGENT)
        return step if step and step["state"] in states else None

    before = until("a running step", lambda: step_in("RUNNING", "DONE"))
    (container,) = (each for each in containers if each[:12] in before["worker"])
    stack.docker(verb, container)
    result_of(stack, run)
    return run, container, before, step_in("DONE")


def kill_a_worker(stack: Stack, plan: object, report: str) -> None:
    for _ in range(TRIES):
        run, container, before, after = interrupt(stack, plan, "kill")
        if not after or after["attempts"] > 1:
            break
        stack.docker("start", container)
    confirm(after and after["worker"] != before["worker"], "a killed worker's step moves to another")
    result = result_of(stack, run)
    confirm(result["output"] == report and result["steps"]["report"]["state"] == "VERIFIED", "its run ends the same")
    confirm(sum(step["attempts"] for step in result["steps"].values()) == len(result["steps"]) + 1, "no other repeats")


def stop_a_worker(stack: Stack, plan: object) -> None:
    for _ in range(TRIES):
        run, container, before, after = interrupt(stack, plan, "stop")
        told_at = re.findall(r"^(\S+) .*draining", stack.docker("logs", "--timestamps", container), re.MULTILINE)[-1]
        receipts = map(json.loads, stack.inside("orchestrator", "waybill", "receipts", run, "--json").splitlines())
        ended_at = max(receipt["at"] for receipt in receipts if receipt["step_id"] == AGENT)
        if was_busy := told_at[:23] < ended_at[:23]:  # both in UTC, to the millisecond
            break
        stack.docker("start", container)
    is_own = after and (after["worker"], after["attempts"]) == (before["worker"], 1)
    confirm(was_busy and is_own, "a worker that is stopped in mid-step finishes it")
    confirm(stack.docker("inspect", "--format", "{{.State.ExitCode}}", container) == "0", "and then exits 0")


def replace_everything(stack: Stack, plan: object, report: str) -> None:
    """As an upgrade does."""
    runs = [stack.post("v1/submit", plan=plan)["id"] for _ in range(8)]
    until("a running step", lambda: stack.post("v1/status", run_id=runs[0])["steps"][AGENT]["attempts"])
    stack.compose("up", "--detach", "--wait", "--no-build", "--force-recreate")
    results = [result_of(stack, run) for run in runs]
    attempts = {step["attempts"] for result in results for step in result["steps"].values()}
    confirm(all(result["output"] == report for result in results), "open runs outlast an upgrade")
    confirm(attempts == {1}, "and none of their steps repeats")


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
