"""What the environment says: every variable starts with WAYBILL_, and an empty one is unset."""

import os
import re
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from waybill.contracts.errors import Refused
from waybill.contracts.fields import QueueName

_FLEET = ("database_url", "broker_url", "redis_url", "artifacts_url")
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="WAYBILL_", env_ignore_empty=True, str_strip_whitespace=True)

    home: Path = Path(".waybill")
    project: QueueName = "default"
    listen: str = Field(default="127.0.0.1:7600", min_length=1)
    lease_seconds: float = Field(default=10, ge=0.1, le=3600)
    url: str = Field(default="", repr=False)
    token: str = Field(default="", repr=False)
    database_url: str = Field(default="", repr=False)
    broker_url: str = Field(default="", repr=False)
    broker_management_url: str = Field(default="", repr=False)
    redis_url: str = Field(default="", repr=False)
    artifacts_url: str = Field(default="", repr=False)
    advertise_url: str = ""
    log_level: Literal["debug", "info", "warning", "error"] = "info"  # `logs` reads these two, even before this loads
    log_format: Literal["json", "text"] | None = None
    metrics_token: str = Field(default="", repr=False)
    worker_listen: str = ""
    worker_metrics_token: str = Field(default="", repr=False)

    @field_validator("log_level", "log_format", mode="before")
    @classmethod
    def _in_any_case(cls, word: object) -> object:
        return word.strip().lower() if isinstance(word, str) else word

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @field_validator("listen", "worker_listen")
    @classmethod
    def _host_and_port(cls, listen: str) -> str:
        host, _, port = listen.rpartition(":")
        if listen and (not host or "/" in host or not port.isdecimal() or int(port) > 65535):
            raise ValueError(f"it takes HOST:PORT, such as 127.0.0.1:7600, not {listen!r}")
        return listen

    @field_validator("advertise_url")
    @classmethod
    def _web_address(cls, url: str) -> str:
        if url and not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[\w./-]*)?", url, re.ASCII):
            raise ValueError("it takes a URL such as http://orchestrator:7600, with no login in it")
        return url

    @field_validator("token", "metrics_token", "worker_metrics_token")
    @classmethod
    def _fits_a_header(cls, token: str) -> str:
        if not (token.isascii() and token.isprintable()):
            raise ValueError("a token is printable ASCII")
        return token

    @property
    def address(self) -> tuple[str, int]:
        return host_and_port(self.listen)

    @property
    def fleet_variables(self) -> list[str]:
        """Those that are set, of the variables that point away from the ledger in the home."""
        return [variable(name) for name in ("url", *_FLEET) if getattr(self, name)]

    def require(self, command: str, *names: str) -> None:
        if missing := [variable(name) for name in names if not getattr(self, name)]:
            raise Refused(f"`waybill {command}` needs {', '.join(missing)}. With no servers, use `waybill up`")

    def api_url(self) -> str | None:
        """Where commands go; None for the ledger in the home."""
        if self.url:
            return self.url
        if self.database_url and self.token:  # an orchestrator's own environment, as in its container
            return http_url(*self.address)
        if names := " and ".join(self.fleet_variables):
            raise Refused(
                f"{names} names a fleet, but WAYBILL_URL is not set. Set WAYBILL_URL and WAYBILL_TOKEN to reach its "
                f"orchestrator, or unset {names} to use the ledger in {self.home}"
            )
        return None


def variable(name: str) -> str:
    return f"WAYBILL_{name.upper()}"


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def http_url(host: str, port: int) -> str:
    host = _LOOPBACK.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _from_files() -> dict[str, Any]:
    if not (folder := os.environ.get("WAYBILL_SECRETS_DIR", "").strip()):
        return {}
    unset = {variable(name): name for name in Settings.model_fields if not os.environ.get(variable(name))}
    try:
        files = {unset[path.name.upper()]: path for path in Path(folder).iterdir() if path.name.upper() in unset}
        return {name: text for name, path in files.items() if (text := path.read_text("utf-8-sig").strip())}
    except OSError as error:
        raise Refused(f"WAYBILL_SECRETS_DIR: cannot read {error.filename}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Refused(f"WAYBILL_SECRETS_DIR: a file in {folder} is not UTF-8 text") from None


def load_settings(**given: Any) -> Settings:
    """What is `given` comes before the environment, and that before the files in WAYBILL_SECRETS_DIR."""
    try:
        return Settings(**_from_files() | given)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            name, cause = str(fault["loc"][0]), fault["msg"].removeprefix("Value error, ")
            shown = f"={fault['input']!r}" if name in ("project", "lease_seconds", "log_level", "log_format") else ""
            faults.append(f"{variable(name)}{shown}: {cause}")
        raise Refused("\n".join(faults)) from None
