"""Claude Code."""

import json
import re
import time
from collections.abc import Iterator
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

# Of the user's own settings, those that say how to reach a model. The others could widen what it may do.
_LOGIN_SETTINGS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "model")
_CLOUD_VARIABLES = re.compile(r"AWS_(PROFILE|REGION)|CLOUD_ML_REGION|(HTTPS?|NO)_PROXY|NODE_EXTRA_CA_CERTS")
_CLOUDS = [f"CLAUDE_CODE_USE_{name}" for name in ("BEDROCK", "VERTEX", "FOUNDRY")]
_SWITCHED_OFF = ("NONESSENTIAL_TRAFFIC", "AUTO_MEMORY", "BACKGROUND_TASKS")


class Claude(Tool):
    title = "Claude Code"
    programs = ("claude",)
    provider = "anthropic"
    login_variables = re.compile("|".join([r"ANTHROPIC_\w+|CLAUDE_CONFIG_DIR|CLAUDE_CODE_OAUTH_TOKEN", *_CLOUDS]))
    key_variable = "ANTHROPIC_API_KEY"
    unknown_session = re.compile(r"No conversation found")
    reports_cost = True

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self._usage: dict[str, Any] = {}  # of the reply that is arriving
        self._error: str | None = None
        self._resets_at: float | None = None

    def start(self, prompt: str) -> Start:
        launch = self.launch
        tools, rules = self._grants()
        settings = self._login_settings()
        settings["permissions"]["allow"] = rules
        arguments = ["-p", "--output-format=stream-json", "--verbose", "--include-partial-messages"]
        # No settings, hooks, skills or MCP servers of the repository's or the user's, and no file outside its folders.
        arguments += ["--restricted", "--strict-mcp-config", "--disable-slash-commands"]
        arguments += ["--permission-mode=dontAsk", "--permission-prompts=none", f"--tools={','.join(tools)}"]
        options = {
            "settings": self._file("settings.json", json.dumps(settings | {"disableAllHooks": True})),
            "add-dir": launch.step_folder != launch.folder and launch.step_folder,
            "append-system-prompt-file": launch.instructions and self._file("instructions", launch.instructions),
            "mcp-config": launch.mcp_servers and self._file("mcp.json", json.dumps({"mcpServers": launch.mcp_servers})),
            "json-schema": launch.schema and json.dumps(launch.schema),
            "model": launch.model,
            "resume": launch.session,
            "max-budget-usd": launch.max_cost_usd and f"{launch.max_cost_usd:.9f}",
        }
        arguments += [f"--{name}={value}" for name, value in options.items() if value]
        secrets = secret_names(self.login({**launch.environment, **settings["env"]}))
        variables = {f"CLAUDE_CODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF}
        # Its shell reads this before each command.
        variables["CLAUDE_ENV_FILE"] = str(self._file("shell", "".join(f"unset {name}\n" for name in secrets)))
        if launch.base_url:
            variables["ANTHROPIC_BASE_URL"] = launch.base_url
            # With no key at all, it would send its stored login.
            variables[self.key_variable] = launch.environment.get(self.key_variable, "none")
        if prompt.lstrip().startswith("/"):  # it would be taken for a slash command, and "succeed" unread
            prompt = f"Your task:\n\n{prompt}"
        notes = next((name for name in ("CLAUDE.md", "AGENTS.md") if (launch.folder / name).is_file()), None)
        if notes and not launch.session:  # --restricted does not load it
            prompt += f"\n\nBefore you begin, read {notes} for this project's conventions."
        return Start(arguments, variables, prompt)

    def _grants(self) -> tuple[list[str], list[str]]:
        launch = self.launch
        tools, rules = ["Read", "Glob", "Grep"], [f"mcp__{name}" for name in launch.mcp_servers]
        if launch.may_edit:
            tools += ["Edit", "Write", "NotebookEdit"]
            rules += ["Edit", "Write", "NotebookEdit"]  # --restricted keeps them to its folders
        if launch.allow:
            tools.append("Bash")
            rules += [f"Bash({command} *)" for command in launch.allow]
        if launch.may_use_network:
            tools += ["WebFetch", "WebSearch"]
            rules += ["WebFetch", "WebSearch"]
        return tools, rules

    def _login_settings(self) -> dict[str, Any]:
        environment = self.launch.environment
        file = Path(environment.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "settings.json")
        try:
            own = json.loads(file.read_bytes())
        except FileNotFoundError:
            own = {}
        except (OSError, ValueError) as error:
            raise StepError(f"Claude Code's settings in {file} cannot be read: {error}") from None
        variables = {
            name: value
            for name, value in own.get("env", {}).items()
            if self.login_variables.fullmatch(name) or _CLOUD_VARIABLES.fullmatch(name)
        }
        if self.launch.has_own_login:  # its settings would override the environment
            own.pop("apiKeyHelper", None)
            variables = {name: value for name, value in variables.items() if not secret_names([name])}
        if self.launch.base_url:
            variables |= dict.fromkeys(_CLOUDS, "0") | {"ANTHROPIC_BASE_URL": self.launch.base_url}
        denied = own.get("permissions", {}).get("deny", [])
        kept = {name: own[name] for name in _LOGIN_SETTINGS if name in own}
        return kept | {"env": variables, "permissions": {"deny": denied}}

    def _file(self, name: str, text: str) -> Path:
        (path := self.launch.private_folder / name).write_text(text, encoding="utf-8")
        return path

    def hear(self, event: Event) -> Iterator[News]:
        match event:
            case {"type": "system", "subtype": "init", "session_id": str(session)}:
                self.session = session
            case {"type": "system", "subtype": "api_retry"}:
                yield Doing(f"the model's server failed ({event.get('error_status') or event.get('error')}); retrying")
            case {"type": "system", "subtype": "permission_denied"}:
                yield Doing(f"{event.get('tool_name')} was denied")
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": int(at)}}:
                self._resets_at = at
            case {"type": "stream_event", "event": {"type": "message_start", "message": dict(message)}}:
                self._usage = message.get("usage") or {}
                yield Answering(message.get("model", ""))
            case {"type": "stream_event", "event": {"type": "message_delta", "usage": dict(usage)} as part}:
                usage = self._usage | {name: count for name, count in usage.items() if count}
                names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
                yield Reply(_tokens([usage], names), is_last=part.get("delta", {}).get("stop_reason") != "tool_use")
            case {"type": "assistant", "message": {"content": list(blocks)}}:
                self._error = event.get("error")
                for block in blocks:
                    if block.get("type") == "text":
                        yield Doing(block["text"])
                    elif block.get("type") == "tool_use":
                        yield action(block["name"], block.get("input"), self.launch.folder)
                        yield Calling(str(block.get("id")), str(block["name"]))
            case {"type": "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    if isinstance(block, dict) and block.get("type") == "tool_result":
                        yield Called(str(block.get("tool_use_id")), bool(block.get("is_error")))
            case {"type": "result"}:
                self.ending = self._ending(event)
                if self.ending.kind == "answer":
                    self.session = self.session or event.get("session_id")

    def _ending(self, result: Event) -> Ending:
        own = result.get("model_usage_since_last_result")
        spent: dict[str, Any] = {
            "session_totals": _totals(result.get("modelUsage") or {})._replace(cost_usd=result.get("total_cost_usd")),
            "own_totals": None if own is None else _totals(own),
        }
        text, status = result.get("result"), result.get("api_error_status")
        # A failure of the API has the subtype `success` too.
        if result.get("subtype") == "success" and not result.get("is_error"):
            if result.get("structured_output") is not None:
                text = json.dumps(result["structured_output"])
            if text is None:
                return Ending("error", "it reported success, but gave no result", **spent)
            denials = result.get("permission_denials") or []
            denied = [action(it.get("tool_name", ""), it.get("tool_input"), self.launch.folder).text for it in denials]
            return Ending("answer", text, denied=denied, **spent)
        text = text or "; ".join(map(str, result.get("errors") or [])) or str(result.get("subtype"))
        if result.get("subtype") == "error_max_budget_usd":
            return Ending("capped", text, **spent)
        if self._error == "rate_limit" or status == 429:
            wait = self._resets_at and max(self._resets_at - time.time(), 1)
            return Ending("rate_limit", text, retry_after_seconds=wait, **spent)
        kind = kind_of_status(status) if status else "transient" if self._error == "server_error" else "error"
        return Ending(kind, text, **spent)


def _totals(by_model: dict[str, Any]) -> Totals:
    names = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
    return Totals(_tokens(list(by_model.values()), names), sum(it.get("costUSD") or 0 for it in by_model.values()))


def _tokens(usages: list[dict[str, Any]], names: tuple[str, ...]) -> Tokens:
    """Anthropic counts cached input apart from the rest."""
    fresh, output, read, written = (sum(usage.get(name) or 0 for usage in usages) for name in names)
    return Tokens(fresh + read + written, output, read, written)
