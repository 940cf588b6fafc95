"""The worker's end of a coding agent."""

import os
import shutil
from pathlib import Path
from typing import Any

from waybill.agents.coding import TOOLS
from waybill.agents.environment import agent_environment, secret_names
from waybill.agents.kinds import PooledAgent
from waybill.contracts.errors import Refused
from waybill.contracts.team import AgentSpec
from waybill.extras import require_extra

INSTALLING = {
    "claude": "npm install -g @anthropic-ai/claude-code",
    "codex": "npm install -g @openai/codex",
    "cursor": "see https://cursor.com/cli",
}


def find_program(spec: AgentSpec, team_folder: Path) -> str | None:
    assert spec.cli
    if spec.program and "/" in spec.program:
        return shutil.which(str(team_folder / Path(spec.program).expanduser()))
    names = (spec.program,) if spec.program else TOOLS[spec.cli].programs
    found = next(filter(None, (shutil.which(name, path=agent_environment(())["PATH"]) for name in names)), None)
    return found and str(Path(found).absolute())


def variables_of(spec: AgentSpec) -> list[str]:
    """What the team entry passes on, and the tool's own login. The maker's key is not for another server."""
    assert spec.cli
    login = TOOLS[spec.cli].login(os.environ)
    withheld = secret_names(login) if spec.base_url or spec.key_env else []
    return [*spec.env, *(name for name in login if name not in withheld), *filter(None, [spec.key_env])]


class CodingAgent(PooledAgent):
    async def start(self) -> None:
        """Only looks for the program. An agent that gets no step costs no process."""
        self._check()
        self._work()

    def _variables(self) -> list[str]:
        return variables_of(self._spec)

    def _work(self) -> dict[str, Any]:
        spec = self._spec
        assert spec.cli
        if spec.key_env and not os.environ.get(spec.key_env, "").strip():
            raise Refused(f"agent {self._name!r}: 'key_env' names {spec.key_env}, which is not set")
        if spec.delegate_to or spec.handoff_to:
            if spec.cli == "cursor":
                raise Refused(f"agent {self._name!r}: Cursor cannot be given the tools to delegate or hand off")
            require_extra("mcp", f"agent {self._name!r}, to delegate or hand off,")
        if (program := find_program(spec, self._team_folder)) is None:
            missing = (
                f"{spec.program} is not an executable file"
                if spec.program
                else f"{TOOLS[spec.cli].programs[0]} is not on PATH"
            )
            raise Refused(
                f"agent {self._name!r}: {missing}; install {TOOLS[spec.cli].title} ({INSTALLING[spec.cli]}), "
                "or give its path as `program`"
            )
        return {"cli": spec.model_dump(), "program": program, "env": list(agent_environment(self._variables()))}
