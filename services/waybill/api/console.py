"""Serves the console's files. They hold no data, so they need no token."""

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path, PurePosixPath

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

from waybill.api.service import Service

FOLDER = Path(__file__).parents[1] / "console"
# A browser runs a module only if its type is right, and a system's own table of types may be wrong.
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".woff2": "font/woff2",
}


def _headers(index: bytes) -> dict[str, str]:
    """The import map is the one inline script, and is allowed by its hash."""
    (imports,) = re.findall(b'<script type="importmap">(.*?)</script>', index, re.DOTALL)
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
    }


@cache
def _files() -> dict[str, tuple[bytes, dict[str, str]]]:
    """Bodies and headers, by path. Paths hold a hash of all the files, so a browser keeps them until an upgrade."""
    paths = sorted(path for path in FOLDER.rglob("*") if path.suffix in _TYPES)
    bodies = {PurePosixPath(path.relative_to(FOLDER)): path.read_bytes() for path in paths}
    folder = f"console/{sha256(b''.join(bodies.values())).hexdigest()[:12]}/"
    index = bodies.pop(PurePosixPath("index.html")).replace(b'"./', f'"./{folder}'.encode())
    common = _headers(index)
    kept = common | {"Cache-Control": "max-age=31536000, immutable"}
    files = {f"/{folder}{name}": (body, kept | {"Content-Type": _TYPES[name.suffix]}) for name, body in bodies.items()}
    return files | {"/": (index, common | {"Content-Type": _TYPES[".html"], "Cache-Control": "no-cache"})}


async def _serve(request: Request) -> Response:
    if found := _files().get(request.scope["path"]):
        return Response(found[0], headers=found[1])
    raise HTTPException(404)


def add_console(app: FastAPI, service: Service) -> None:
    for path in ("/", "/console/{name:path}"):
        app.add_route(path, _serve, ["GET"], include_in_schema=False)
    service.open_paths |= _files().keys()
