"""Keeps the developer's credentials and settings away from tests and from the processes that they start."""

import functools
import os
import re
import sys
import tempfile
from pathlib import Path

PASSED_ON = re.compile(r"LANG|LC_\w+|TZ|TMPDIR|USER|LOGNAME|SSL_CERT_(FILE|DIR)|WAYBILL_TEST_\w+")
PRIVATE = re.compile(
    r"^(WAYBILL|ANTHROPIC|CLAUDE|OPENAI|CODEX|CURSOR|GEMINI|GOOGLE|AZURE|AWS|OLLAMA|OTEL|LOGFIRE)"
    r"|^PG[A-Z]+$|^GIT_CONFIG_(COUNT|VALUE)"  # git fails on a COUNT whose KEY is gone
    r"|(^|_)(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?|AUTH|ASKPASS|MODEL|BASE_URL)(_|$)"
)


def is_private(name: str) -> bool:
    """Whether a variable holds a Waybill setting, a credential or a model setting."""
    return not name.startswith("WAYBILL_TEST_") and PRIVATE.search(name.upper()) is not None


def clean_environment(**extra: object) -> dict[str, str]:
    """An allow-listed environment for a subprocess, with this Python's scripts (`waybill`) first on PATH."""
    return {
        **{name: value for name, value in os.environ.items() if PASSED_ON.fullmatch(name)},
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        "HOME": _empty_home().name,
        **{name: str(value) for name, value in extra.items()},
    }


@functools.cache
def _empty_home() -> tempfile.TemporaryDirectory[str]:
    # The real home folder holds logins too.
    return tempfile.TemporaryDirectory(prefix="waybill-home-")
