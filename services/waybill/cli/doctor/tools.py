"""A coding tool's version, login and sandbox, asked of the program itself. None of these reaches a model."""

import asyncio
import json
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from waybill.agents.coding import TOOLS
from waybill.agents.coding.agent import INSTALLING, find_program, variables_of
from waybill.agents.coding.codex import own_provider
from waybill.agents.environment import agent_environment
from waybill.cli.doctor import Result
from waybill.cli.text import one_line
from waybill.contracts.errors import StepError
from waybill.contracts.team import AgentSpec

_PATIENCE_SECONDS = 60
# The newest of the flags that it is started with.
_FLAGS = {
    "claude": (["--help"], ["--restricted", "--permission-prompts"]),
    "codex": (["exec", "--help"], ["--ignore-user-config", "--ignore-rules"]),
    "cursor": (["--help"], ["--trust", "--mode", "--sandbox"]),
}


class Tools:
    """Agents that share a program and an environment share its answers."""

    def __init__(self, team_folder: Path) -> None:
        self._team_folder = team_folder
        self._said: dict[tuple[str, ...], tuple[bool, str]] = {}

    async def examine(self, subject: str, spec: AgentSpec) -> list[Result]:
        try:
            problems = await asyncio.to_thread(lambda: list(self._problems(spec)))
        except (StepError, OSError, subprocess.TimeoutExpired) as error:
            problems = [str(error)]
        found = [Result("problem", subject, text) for text in problems]
        if not found:
            version = one_line(self._ask(spec, "--version")[1].rpartition("\n")[2])
            found = [Result("ok", subject, f"{version}, with a login")]
        return found + [Result("warning", subject, text) for text in _warnings(spec)]

    def _problems(self, spec: AgentSpec) -> Iterator[str]:
        assert spec.cli
        title, (asking, flags) = TOOLS[spec.cli].title, _FLAGS[spec.cli]
        usage = self._ask(spec, *asking)[1]
        if missing := [flag for flag in flags if flag not in usage]:
            yield f"this {title} has no {', '.join(missing)}; update it: {INSTALLING[spec.cli]}"
            return
        if mend := self._missing_login(spec):
            yield f"{title} has no login; {mend}"
        if spec.cli == "codex" and not (tried := self._ask(spec, "sandbox", "--", "true"))[0]:
            yield (
                f"Codex's sandbox does not start here ({one_line(tried[1])}), so it can run no command; "
                "on Linux, allow unprivileged user namespaces"
            )

    def _missing_login(self, spec: AgentSpec) -> str | None:
        if spec.base_url or spec.key_env:  # it does not use its own
            return f"set {spec.key_env}" if spec.key_env and not os.environ.get(spec.key_env) else None
        environment = agent_environment(variables_of(spec))
        if spec.cli == "claude":
            return None if self._ask(spec, "auth", "status")[0] else "run `claude auth login`, or set ANTHROPIC_API_KEY"
        if spec.cli == "cursor":
            is_in, said = (True, "") if "CURSOR_API_KEY" in environment else self._ask(spec, "status")
            is_in = is_in and "not logged in" not in said.lower()
            return None if is_in else "run `cursor-agent login`, or set CURSOR_API_KEY"
        provider = own_provider(environment)
        if provider and not provider.get("requires_openai_auth"):
            key = provider.get("env_key")
            return f"set {key}, which its config.toml names" if key and not environment.get(key) else None
        if environment.keys() & {"CODEX_API_KEY", "CODEX_ACCESS_TOKEN"} or self._ask(spec, "login", "status")[0]:
            return None
        return "run `codex login`, or set CODEX_API_KEY" + " (it does not read OPENAI_API_KEY)" * (
            "OPENAI_API_KEY" in os.environ
        )

    def _ask(self, spec: AgentSpec, *arguments: str) -> tuple[bool, str]:
        command = [find_program(spec, self._team_folder) or "", *arguments]
        environment = agent_environment(variables_of(spec))
        if (key := (*command, json.dumps(environment))) not in self._said:
            with tempfile.TemporaryDirectory() as folder:  # where no repository's settings apply
                done = subprocess.run(
                    command,
                    cwd=folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=_PATIENCE_SECONDS,
                    check=False,
                )
            self._said[key] = done.returncode == 0, (done.stderr + done.stdout).decode(errors="replace").strip()
        return self._said[key]


def _warnings(spec: AgentSpec) -> Iterator[str]:
    if spec.allow and spec.cli != "claude":
        yield "`allow` does not bind this tool, which may run any command inside its sandbox"
    for command in spec.allow:
        program = command.split()[0] if command.split() else command
        if "/" not in program and not shutil.which(program, path=agent_environment(())["PATH"]):
            yield f"`allow` names {shlex.quote(program)}, which is not on PATH; install it"
    if spec.cli == "cursor" and spec.base_url:
        yield "Cursor takes no `base_url`; remove it"
    if "push" in spec.capabilities and spec.cli != "claude" and "network" not in spec.capabilities:
        yield "its sandbox has no network, so it cannot push; add the capability `network`"
