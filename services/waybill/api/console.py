"""Serves the console's files. They hold no data, so they need no token."""

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path

from fastapi import FastAPI, Request, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from waybill.api.service import Service

FOLDER = Path(__file__).parents[1] / "console"


@cache
def _headers() -> dict[str, str]:
    """The import map is the one inline script, and is allowed by its hash."""
    (imports,) = re.findall(b'<script type="importmap">(.*?)</script>', (FOLDER / "index.html").read_bytes(), re.DOTALL)
    policy = (
        f"default-src 'none'; script-src 'self' 'sha256-{b64encode(sha256(imports).digest()).decode()}'; "
        "style-src 'self'; font-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    )
    return {
        "Content-Security-Policy": policy,
        "Cross-Origin-Opener-Policy": "same-origin",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-cache",  # so that no module outlives an upgrade
    }


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_headers())
        return response


def add_console(app: FastAPI, service: Service) -> None:
    files = _Files(directory=FOLDER)

    async def index(request: Request) -> Response:
        return await files.get_response("index.html", request.scope)

    app.add_route("/", index, include_in_schema=False)
    app.mount("/console", files)
    names = (path.relative_to(FOLDER).as_posix() for path in FOLDER.rglob("*") if path.is_file())
    service.open_paths |= {"/", *(f"/console/{name}" for name in names if name != "index.html")}
