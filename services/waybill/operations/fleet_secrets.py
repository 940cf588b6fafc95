"""A new fleet's secrets, in a folder for each service, so that each can be shown only its own.

A password is kept in the URL that uses it. The servers' files are worked out from those each time.
"""

import json
import re
import secrets
from base64 import b64encode
from collections.abc import Collection, Mapping
from hashlib import sha256
from pathlib import Path

import yaml
from yarl import URL

from waybill.broker.topology import login_name, permissions
from waybill.contracts.errors import Refused

MOUNTED_AT = "/secrets"
_VHOST = "/"
_SERVICES = ("orchestrator", "postgres", "rabbitmq", "redis", "metrics")
_OWN_NAMES = {*_SERVICES, "agents", "kustomization.yaml", ".gitignore", ".draft", ".DS_Store"}
_EVERYTHING = {"configure": ".*", "read": ".*", "write": ".*"}
_FOR_HEARTBEATS = "+@connection -client +eval +time +hset +hdel +zadd +zrem +zrangebyscore +pttl +pexpire"


def write_secrets(folder: Path, project: str, agents: Collection[str]) -> list[Path]:
    """Keeps those that exist. Returns the files that it wrote."""
    _make_private(folder)
    files = _Files(folder)
    files.write(".gitignore", "*\n")
    files.secret("orchestrator/WAYBILL_TOKEN", "{}")
    files.write("metrics/orchestrator", files.secret("orchestrator/WAYBILL_METRICS_TOKEN", "{}"))
    worker_metrics_token = files.secret("metrics/workers", "{}")
    database = files.login("orchestrator/WAYBILL_DATABASE_URL", "postgresql://waybill:{}@postgres/waybill")
    broker = files.login("orchestrator/WAYBILL_BROKER_URL", "amqp://waybill:{}@rabbitmq/")
    redis = files.login("orchestrator/WAYBILL_REDIS_URL", "redis://waybill:{}@redis/0")
    broker_users: dict[str, tuple[str | None, Mapping[str, str]]] = {"waybill": (broker, _EVERYTHING)}
    redis_users = ["user default on nopass -@all +ping", _redis_user("waybill", redis, "~* +@all")]
    for agent in agents:
        name = login_name(_VHOST, project, agent)
        broker = files.login(f"agents/{agent}/WAYBILL_BROKER_URL", f"amqp://{name}:{{}}@rabbitmq/")
        redis = files.login(f"agents/{agent}/WAYBILL_REDIS_URL", f"redis://{name}:{{}}@redis/0")
        files.write(f"agents/{agent}/WAYBILL_WORKER_METRICS_TOKEN", worker_metrics_token)
        broker_users[name] = broker, permissions(project, agent)
        redis_users.append(_redis_user(name, redis, f"~waybill:{project}:* {_FOR_HEARTBEATS}"))
    # The broker keeps a login that its definitions leave out, so that of an agent that has left is listed as closed.
    for name in _logins_in(folder / "rabbitmq/definitions.json"):
        broker_users.setdefault(name, (None, dict.fromkeys(_EVERYTHING, "^$")))
    files.write("postgres/password", database)
    files.write("rabbitmq/definitions.json", _definitions(broker_users))
    files.write(
        "rabbitmq/rabbitmq.conf",
        f"definitions.import_backend = local_filesystem\ndefinitions.local.path = {MOUNTED_AT}/definitions.json\n",
    )
    # Protected mode would turn every other machine away, since anyone may ping.
    files.write("redis/redis.conf", "\n".join(["protected-mode no", 'save ""', *redis_users, ""]))
    services = [*_SERVICES, *(f"agents/{agent}" for agent in agents)]
    files.write("kustomization.yaml", _kustomization(folder, services))
    return files.written


def _make_private(folder: Path) -> None:
    """What is inside is readable by all, since each server runs as another user. So nobody else may enter."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if others := sorted(path.name for path in folder.iterdir() if path.name not in _OWN_NAMES):
        raise Refused(f"{folder} holds other things, such as {others[0]!r}; name a new folder for the secrets")
    folder.chmod(0o700)


class _Files:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.written: list[Path] = []

    def secret(self, name: str, pattern: str) -> str:
        if not (self._folder / name).exists():
            self.write(name, pattern.format(secrets.token_hex(32)))
        return (self._folder / name).read_text("utf-8-sig").strip()

    def login(self, name: str, pattern: str) -> str:
        """Returns the password."""
        try:
            url, usual = URL(self.secret(name, pattern)), URL(pattern.format("PASSWORD"))
        except ValueError:
            url = usual = URL()
        if not url.password or url.user != usual.user:
            raise Refused(
                f"{self._folder / name} must look like {pattern.format('PASSWORD')}. It may be of another project; "
                "mend it, or delete it to get a new password"
            )
        return url.password

    def write(self, name: str, text: str) -> None:
        path = self._folder / name
        if path.exists() and path.read_text() == text:
            return
        if path.parent != self._folder:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.parent.chmod(0o755)
        draft = path.with_name(".draft")  # so that a crash leaves no half of a password
        draft.write_text(text)
        draft.chmod(0o644)
        draft.replace(path)
        self.written.append(path)


def _redis_user(name: str, password: str, rights: str) -> str:
    return f"user {name} on #{sha256(password.encode()).hexdigest()} {rights}"


def _logins_in(definitions: Path) -> list[str]:
    try:
        return [user["name"] for user in json.loads(definitions.read_bytes())["users"]] if definitions.exists() else []
    except (ValueError, KeyError, TypeError):
        raise Refused(f"{definitions} is damaged; delete it to have it written again") from None


def _definitions(users: Mapping[str, tuple[str | None, Mapping[str, str]]]) -> str:
    definitions = {
        "vhosts": [{"name": _VHOST}],
        "users": [
            {
                "name": name,
                "password_hash": _broker_hash(name, password) if password else "",
                "hashing_algorithm": "rabbit_password_hashing_sha256",
                "tags": [],
            }
            for name, (password, _) in users.items()
        ],
        "permissions": [{"user": name, "vhost": _VHOST, **rights} for name, (_, rights) in users.items()],
    }
    return json.dumps(definitions, indent=2) + "\n"


def _broker_hash(name: str, password: str) -> str:
    salt = sha256(name.encode()).digest()[:4]  # not random, so that the file changes only when a password does
    return b64encode(salt + sha256(salt + password.encode()).digest()).decode()


def _kustomization(folder: Path, services: list[str]) -> str:
    """For `kubectl apply -k FOLDER`: a Secret for each service."""
    generators = [
        {
            "name": "waybill-" + re.sub("[/_]", "-", service.replace("agents/", "agent/")).lower(),
            "files": [f"{service}/{path.name}" for path in sorted((folder / service).glob("[!.]*"))],
        }
        for service in services
    ]
    return yaml.safe_dump({"generatorOptions": {"disableNameSuffixHash": True}, "secretGenerator": generators})
