"""`token`, `console` and `actions`."""

from waybill.cli.text import columns, show, show_json, tell
from waybill.cli.upkeep import call
from waybill.contracts.errors import Refused, nearest
from waybill.operations import table
from waybill.operations.callers import ROLES
from waybill.operations.local import local
from waybill.operations.paging import PageRequest
from waybill.operations.tokens import CreateTokenRequest, TokenRequest, sign_in_link, sign_in_request
from waybill.settings import load_settings

_MORE = "\nand older ones; raise --limit"


async def create(name: str, given: list[str], expires: str | None, as_json: bool) -> None:
    roles = list(dict.fromkeys(role for each in given for role in each.lower().replace(",", " ").split()))
    for role in roles:
        if role not in ROLES:
            raise Refused(f"there is no role {role!r}{nearest(role, ROLES)}")
    request = CreateTokenRequest.model_validate({"name": name, "roles": roles, "expires_in": expires})
    if (settings := load_settings()).api_url() is None:
        async with local(settings, create=True) as client:
            made = await client.call(table.TOKEN_CREATE, request)
    else:
        made = await call(table.TOKEN_CREATE, request)
    if as_json:
        show_json(made)
    else:
        until = f", until {_moment(made.expires_at)}" if made.expires_at else ""
        tell(f"token {made.name} of project {made.project} has {', '.join(made.roles)}{until}. It is shown only now:")
        show(made.token)


async def console_link(at: str | None) -> None:
    if (url := load_settings().api_url()) is None:
        raise Refused("a console needs a service: set WAYBILL_URL and WAYBILL_TOKEN, as `waybill up` prints them")
    if at and not at.startswith(("http://", "https://")):
        raise Refused(f"--at takes a URL such as http://127.0.0.1:7600, not {at!r}")
    show(sign_in_link(at or url, (await call(table.TOKEN_CREATE, sign_in_request())).token))


async def list_all(limit: int, as_json: bool) -> None:
    page = await call(table.TOKEN_LIST, PageRequest(limit=limit))
    rows = [
        (it.name, ",".join(it.roles), it.state, _moment(it.created_at), it.created_by, _moment(it.expires_at))
        for it in page.tokens
    ]
    if as_json:
        show_json(page)
    else:
        heading = ("TOKEN", "ROLES", "STATE", "CREATED", "BY", "EXPIRES")
        show(columns([heading, *rows]) + _MORE * bool(page.next) if rows else "no tokens")


async def revoke(name: str, as_json: bool) -> None:
    token = await call(table.TOKEN_REVOKE, TokenRequest(name=name))
    if as_json:
        show_json(token)
    else:
        show(f"revoked token {token.name} of project {token.project}")


async def list_actions(limit: int, as_json: bool) -> None:
    page = await call(table.ACTION_LIST, PageRequest(limit=limit))
    rows = [(_moment(it.at), it.actor, it.action, it.subject, it.outcome, it.rule) for it in page.actions]
    if as_json:
        show_json(page)
    else:
        heading = ("AT", "ACTOR", "ACTION", "SUBJECT", "OUTCOME", "RULE")
        show(columns([heading, *rows]) + _MORE * bool(page.next) if rows else "no actions")


def _moment(iso_time: str | None) -> str | None:
    return iso_time and f"{iso_time[:19]}Z"
