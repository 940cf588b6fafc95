"""A broker's URL, read as the AMQP client reads it."""

from contextlib import suppress

from yarl import URL

from waybill.contracts.errors import Refused

_HEARTBEAT_SECONDS = 5


def parse_url(text: str, schemes: tuple[str, ...], advice: str) -> URL:
    """A bad URL is not quoted back, since there is no telling which part of it is the password."""
    with suppress(ValueError):
        url = URL(text.strip())
        if url.scheme in schemes and url.host and "@" not in url.raw_path_qs + url.raw_fragment:
            return url
    raise Refused(f"{advice}, with any of / ? # @ in a login, password or vhost percent-encoded")


class Endpoint:
    def __init__(self, url: str) -> None:
        self.url = parse_url(url, ("amqp", "amqps"), "the broker's URL must look like amqp://LOGIN:PASSWORD@HOST/VHOST")
        self.login = self.url.user or "guest"
        self.password = self.url.password or "guest"
        self.vhost = self.url.path[1:].replace("%2F", "/") or "/"

    def connection_url(self, name: str) -> URL:
        return self.url.with_query({"heartbeat": _HEARTBEAT_SECONDS, "name": name, **self.url.query})

    def __str__(self) -> str:
        return str(self.url.with_user(None).with_query(None))
