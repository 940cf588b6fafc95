"""Runs plans in this process, on a ledger of their own."""

import json
import subprocess
import sys
import textwrap
from contextlib import asynccontextmanager

from waybill import Waybill

KEY = "a-dummy-key-for-tests"


def git(folder, *arguments):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    command = ["git", "-C", folder, *identity, *arguments]
    return subprocess.run(command, env={"PATH": "/usr/bin:/bin"}, check=True, capture_output=True, text=True).stdout


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home"

    @asynccontextmanager
    async def serving(self, agents, **team):
        async with Waybill(team={"agents": agents, **team}, home=self.home) as self.waybill:
            yield self.waybill

    async def run(self, agents, *steps, **plan):
        async with self.serving(agents):
            return await self.submit(*steps, **plan)

    async def submit(self, *steps, **plan):
        """Steps start at once, and a failure stops no other."""
        steps = [{"wait_for": [], "input": "Do it.", "retry_delay": "1ms", **step} for step in steps]
        self.run_id = await self.waybill.submit({"steps": steps, "on_failure": "continue", **plan})
        return await self.waybill.wait(self.run_id, steps=True)

    def read(self, file):
        return next(self.home.rglob(file["sha256"])).read_text()

    def transcript(self, step):
        return [json.loads(line) for line in self.read(step.records["transcript"]).splitlines()]

    def fake(self, name, source):
        """An executable that stands in for a tool. `say` prints an event."""
        prelude = (
            f"#!{sys.executable} -IS\nimport json, os, subprocess, sys, time\n"
            "def say(**event): print(json.dumps(event), flush=True)\n"
        )
        (path := self.folder / name).write_text(prelude + textwrap.dedent(source))
        path.chmod(0o755)
        return str(path)
