"""Codex."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from waybill.agents.coding.tool import (
    Answering,
    Called,
    Calling,
    Doing,
    Ending,
    Event,
    Launch,
    News,
    Reply,
    Start,
    Tool,
    Totals,
    action,
    kind_of_status,
)
from waybill.agents.environment import secret_names
from waybill.agents.prices import Tokens
from waybill.contracts.errors import StepError

# Of the user's own config.toml, what says how to reach a model. The rest could widen what it may do.
_LOGIN_SETTINGS = ("model", "model_provider", "model_reasoning_effort", "openai_base_url", "cli_auth_credentials_store")
_SWITCHED_OFF = ["apps", "browser_use", "computer_use", "goals", "hooks", "image_generation", "memories", "plugins"]
_SWITCHED_OFF += ["multi_agent", "shell_snapshot"]
_PASSING = re.compile(r"high demand|at capacity|stream disconnected|connection|timed out|error sending", re.IGNORECASE)
# Unless a server is required, Codex may begin without its tools.
_MCP_TERMS = {"default_tools_approval_mode": "approve", "required": True, "startup_timeout_sec": 120}
_USAGE_LIMIT_PAUSE_SECONDS = 900
_TOOL_ITEMS = ("command_execution", "file_change", "mcp_tool_call", "web_search")


class Codex(Tool):
    title = "Codex"
    programs = ("codex",)
    provider = "openai"
    login_variables = re.compile(r"CODEX_(API_KEY|ACCESS_TOKEN|HOME|CA_CERTIFICATE)")
    key_variable = "CODEX_API_KEY"
    unknown_session = re.compile(r"no rollout found")
    poll_seconds = 0.1

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self._answer: str | None = None
        self._rollout = _Rollout(_home(launch.environment))

    @classmethod
    def login(cls, environment: Mapping[str, str]) -> list[str]:
        provider = {}
        with suppress(StepError):  # reported when a step needs it
            provider = own_provider(environment)
        named = [provider.get("env_key"), *provider.get("env_http_headers", {}).values()]
        return super().login(environment) + [name for name in named if name and name in environment]

    def start(self, prompt: str) -> Start:
        launch = self.launch
        settings, variables = self._login_settings()
        hidden = {*secret_names(self.login(launch.environment)), *variables}
        hidden |= {it["env_key"] for it in settings.get("model_providers", {}).values() if "env_key" in it}
        settings |= {f"features.{name}": False for name in _SWITCHED_OFF} | {
            "approval_policy": "never",
            "agents.enabled": False,  # their requests would not be counted
            "analytics.enabled": False,
            "allow_login_shell": False,  # it would replace PATH, and read the user's profile
            "shell_environment_policy.exclude": sorted(hidden),
            "web_search": "live" if launch.may_use_network else "disabled",
            "sandbox_workspace_write": {"network_access": launch.may_use_network, "exclude_slash_tmp": True},
        }
        if launch.instructions:
            settings["developer_instructions"] = launch.instructions
        for name, server in launch.mcp_servers.items():
            settings[f"mcp_servers.{name}"] = server | _MCP_TERMS
        # With no config.toml it trusts no project, so it leaves a repository's .codex unread.
        arguments = ["exec", "--json", "--skip-git-repo-check", "--ignore-user-config", "--ignore-rules"]
        arguments += [f"--config={name}={_toml(value)}" for name, value in settings.items()]
        # Without --cd, a resumed session would work in the folder where it began.
        arguments += [f"--cd={launch.folder}", f"--sandbox={'workspace-write' if launch.may_edit else 'read-only'}"]
        if launch.may_edit and launch.step_folder != launch.folder:
            arguments.append(f"--add-dir={launch.step_folder}")
        if launch.schema:
            (schema := launch.private_folder / "schema.json").write_text(json.dumps(launch.schema))
            arguments.append(f"--output-schema={schema}")
        if launch.session:
            self._rollout.skip(launch.session)
            arguments += ["resume", launch.session]
        return Start([*arguments, "-"], variables, prompt)

    def _login_settings(self) -> tuple[dict[str, Any], dict[str, str]]:
        launch, own = self.launch, _own_settings(self.launch.environment)
        settings = {name: own[name] for name in _LOGIN_SETTINGS if name in own}
        provider, variables = own_provider(launch.environment), {}
        if launch.model:
            settings["model"] = launch.model
        if launch.base_url:
            keys = [name for name in ("CODEX_API_KEY", "OPENAI_API_KEY") if name in launch.environment]
            settings["model_provider"] = "waybill"
            provider = {"name": "waybill", "base_url": launch.base_url} | ({"env_key": keys[0]} if keys else {})
        elif launch.has_own_login and provider:
            provider.pop("experimental_bearer_token", None)
            provider["env_key"] = self.key_variable
        # Secrets go by variable, since anyone on the machine can read a command line.
        if token := provider.pop("experimental_bearer_token", None):
            provider["env_key"], variables["WAYBILL_CODEX_KEY"] = "WAYBILL_CODEX_KEY", token
        for number, (header, value) in enumerate(provider.pop("http_headers", {}).items()):
            provider.setdefault("env_http_headers", {})[header] = f"WAYBILL_CODEX_HEADER_{number}"
            variables[f"WAYBILL_CODEX_HEADER_{number}"] = value
        if provider:
            settings["model_providers"] = {settings["model_provider"]: provider}
        return settings, variables

    def hear(self, event: Event) -> Iterator[News]:
        yield from _tool_calls(event)
        match event:
            case {"type": "thread.started", "thread_id": str(session)}:
                self.session = session
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self._answer = text
                yield Doing(text)
            case {"type": "item.started", "item": {"type": "command_execution"} as item}:
                yield action("Run", item, self.launch.folder)
            case {"type": "item.completed", "item": {"type": "file_change", "changes": list(changes)}}:
                yield from (action("Edit", change, self.launch.folder) for change in changes)
            case {"type": "item.started", "item": {"type": "mcp_tool_call" | "web_search"} as item}:
                yield action(item.get("tool") or "Search", item, self.launch.folder)
            case {"type": "error", "message": str(message)}:  # it may yet try again
                yield Doing(message)
            case {"type": "turn.completed"}:
                totals = Totals(_tokens(event.get("usage") or {}))
                if self._answer is None:
                    self.ending = Ending("error", "it reported success, but gave no result", totals)
                else:
                    self.ending = Ending("answer", self._answer, totals)
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self.ending = _failure(message)

    def poll(self) -> Iterator[News]:
        return self._rollout.read(self.session) if self.session else iter(())


class _Rollout:
    """The session's own file. Stdout has usage only after a turn that succeeds; this has it after each request."""

    def __init__(self, home: Path) -> None:
        self._sessions = home / "sessions"
        self._path: Path | None = None
        self._offset = 0
        self._calls_tool = False
        self._total: Any = None

    def skip(self, session: str) -> None:
        """Past what earlier starts wrote."""
        for _ in self.read(session):
            pass

    def read(self, session: str) -> Iterator[News]:
        self._path = self._path or next(self._sessions.glob(f"*/*/*/rollout-*-{session}.jsonl"), None)
        if self._path is None:
            return
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._offset)
            while (line := file.readline()).endswith(b"\n"):
                self._offset += len(line)
                with suppress(ValueError):
                    yield from self._news(json.loads(line))

    def _news(self, line: Event) -> Iterator[News]:
        match line:
            case {"type": "turn_context", "payload": {"model": str(model)}}:
                yield Answering(model)
            case {"type": "response_item", "payload": {"type": "function_call" | "custom_tool_call"}}:
                self._calls_tool = True
            # The first comes as the reply ends; the second, which older versions have too, once its tools have run.
            case {
                "type": "token_usage_record",
                "payload": {"usage": dict(usage), "thread_token_usage": dict(total)},
            } | {
                "payload": {
                    "type": "token_count",
                    "info": {"last_token_usage": dict(usage), "total_token_usage": dict(total)},
                }
            } if _tokens(total) != self._total:
                self._total, is_last, self._calls_tool = _tokens(total), not self._calls_tool, False
                yield Reply(_tokens(usage), is_last)


def _tool_calls(event: Event) -> Iterator[News]:
    match event:
        case {"type": "item.started" | "item.completed" as stage, "item": {"id": str(call), "type": kind} as item} if (
            kind in _TOOL_ITEMS
        ):
            yield Calling(call, str(item.get("tool") or kind))  # some are heard of only as they end
            if stage == "item.completed":
                yield Called(call, item.get("status") in ("failed", "declined"))


def own_provider(environment: Mapping[str, str]) -> dict[str, Any]:
    """The model server that the user's own config.toml chooses, if it is not a built-in one."""
    own = _own_settings(environment)
    return dict(own.get("model_providers", {}).get(own.get("model_provider"), {}))


def _home(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("CODEX_HOME") or Path.home() / ".codex")


def _own_settings(environment: Mapping[str, str]) -> dict[str, Any]:
    file = _home(environment) / "config.toml"
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise StepError(f"Codex's settings in {file} cannot be read: {error}") from None


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _tokens(usage: dict[str, Any]) -> Tokens:
    names = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
    return Tokens(*(usage.get(name) or 0 for name in names))


def _failure(message: str) -> Ending:
    """Codex gives only words."""
    if "usage limit" in message.lower():
        return Ending("rate_limit", message, retry_after_seconds=_USAGE_LIMIT_PAUSE_SECONDS)
    if status := re.search(r"status:? (\d{3})\b", message):
        return Ending(kind_of_status(int(status[1])), message)
    if "rate limit" in message.lower():
        return Ending("rate_limit", message)
    return Ending("transient" if _PASSING.search(message) else "error", message)
