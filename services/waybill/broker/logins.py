"""Agents' confined logins, made through RabbitMQ's management API.

The API is called with the login in `management_url` if that has one, and else with the broker URL's.
"""

import secrets
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter, ValidationError

from waybill.broker.endpoint import Endpoint, parse_url
from waybill.broker.topology import login_name, permissions
from waybill.contracts.errors import Refused, Unavailable
from waybill.contracts.fields import QueueName


async def ensure_login(
    broker_url: str, management_url: str, project: str, agent: str, *, rotate: bool = False
) -> str | None:
    """Returns the login's URL if it got a new password. A rotation leaves open the connections that it has."""
    broker = Endpoint(broker_url)
    login = _login(broker, project, agent)
    async with _management(broker, management_url) as api:
        found = await api.get(f"users/{login}")
        if found.status_code == httpx.codes.NOT_FOUND:
            # The password is set last, so that a call which fails halfway never leaves one that nobody knows.
            (await api.put(f"users/{login}", json={"password_hash": "", "tags": ""})).raise_for_status()
        else:
            found.raise_for_status()
        granted = await api.put(f"permissions/{quote(broker.vhost, safe='')}/{login}", json=permissions(project, agent))
        granted.raise_for_status()
        if not rotate and found.is_success and found.json().get("password_hash"):
            return None
        password = secrets.token_urlsafe(32)
        (await api.put(f"users/{login}", json={"password": password, "tags": ""})).raise_for_status()
    return str(broker.url.with_user(login).with_password(password))


async def remove_login(broker_url: str, management_url: str, project: str, agent: str) -> None:
    """The broker also closes the login's connections."""
    broker = Endpoint(broker_url)
    async with _management(broker, management_url) as api:
        removed = await api.delete(f"users/{_login(broker, project, agent)}")
        if removed.status_code == httpx.codes.NOT_FOUND:
            (await api.get("whoami")).raise_for_status()  # a wrong URL also answers 404
        else:
            removed.raise_for_status()


def _login(broker: Endpoint, project: str, agent: str) -> str:
    for name in (project, agent):
        try:
            TypeAdapter(QueueName).validate_python(name)
        except ValidationError:
            raise Refused(f"{name!r} cannot name a login; use up to 48 ASCII letters, digits, _ and -") from None
    return login_name(broker.vhost, project, agent)


@asynccontextmanager
async def _management(broker: Endpoint, management_url: str) -> AsyncIterator[httpx.AsyncClient]:
    url = parse_url(management_url, ("http", "https"), "the management URL must look like http://HOST:15672")
    login, password = (url.user, url.password or "") if url.user else (broker.login, broker.password)
    root = str(url.with_user(None).with_query(None).with_fragment(None)).rstrip("/").removesuffix("/api")
    where = f"RabbitMQ's management API at {root}"
    try:
        # Like AMQP it goes direct: a proxy from the environment would see the passwords.
        async with httpx.AsyncClient(
            base_url=f"{root}/api/",
            auth=(login, password),
            trust_env=False,
            verify=ssl.create_default_context(),
            timeout=10,
        ) as api:
            yield api
    except httpx.TransportError as error:
        raise Unavailable(f"cannot reach {where}: {error!r}; is the rabbitmq_management plugin on?") from None
    except httpx.HTTPStatusError as error:
        answer = f"{where} answered {error.response.status_code} {error.response.text[:200]!r}"
        if error.response.is_server_error:
            raise Unavailable(answer) from None
        if error.response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            raise Refused(f"{answer}; check the password of {login!r}, and that it has the administrator tag") from None
        raise Refused(f"{answer}; check that URL, and that the vhost {broker.vhost!r} exists") from None
