import textwrap

import pytest
from waybill.agents import build_agent
from waybill.artifacts.folder import ArtifactFolder
from waybill.contracts.team import AgentSpec

PRELUDE = "import asyncio, os, signal, subprocess, sys, threading, time\nimport waybill\n"


class Team:
    """Builds real agents in a folder of their own."""

    def __init__(self, root):
        self.folder = root / "the team"
        self.home = root / "home"
        self.artifacts = ArtifactFolder(self.home / "artifacts" / "default")
        self.agents = []
        self.folder.mkdir()

    def build(self, **spec):
        self.agents.append(build_agent("tester", AgentSpec(**spec), team_folder=self.folder, home=self.home))
        return self.agents[-1]

    async def start(self, **spec):
        agent = self.build(**spec)
        await agent.start()
        return agent

    def write(self, source, name="tools.py"):
        source = textwrap.dedent(source)
        prelude = PRELUDE if "asyncio" in source else PRELUDE.replace("asyncio, ", "")
        (self.folder / name).write_text(prelude + source)

    async def python(self, source, **spec):
        self.write(source)
        return await self.start(python="tools:work", **spec)

    async def shell(self, script, **spec):
        return await self.start(command=["sh", "-c", textwrap.dedent(script)], **spec)

    def step_folders(self):
        return list(self.home.glob("steps/*"))


@pytest.fixture
async def team(tmp_path):
    team = Team(tmp_path)
    yield team
    for agent in team.agents:
        await agent.close()
