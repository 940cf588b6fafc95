"""The variables that an agent's processes get. All else in the worker's environment stays there."""

import os
import re
import sys
import sysconfig
from collections.abc import Collection, Iterable
from pathlib import Path

_PLAIN = re.compile(r"PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|TZ|TZDIR|LANG|LANGUAGE|LC_[A-Z]+|SSL_CERT_(FILE|DIR)")
_FOR_PYTHON = re.compile(
    r"PYTHON(PATH|HOME|USERBASE|NOUSERSITE|UTF8|DONTWRITEBYTECODE|PYCACHEPREFIX)|VIRTUAL_ENV|(DY)?LD_LIBRARY_PATH"
)
WORKER_LOGIN = re.compile(r"WAYBILL_\w*(URL|TOKEN)|OTEL_EXPORTER_OTLP_\w*HEADERS")
_SECRET = re.compile(r"KEY$|TOKEN$|SECRET|PASSWORD|HEADER")


def secret_names(names: Iterable[str]) -> list[str]:
    return list(filter(_SECRET.search, names))


def agent_environment(names: Collection[str]) -> dict[str, str]:
    chosen = {name: value for name, value in os.environ.items() if name in names or _PLAIN.fullmatch(name)}
    # Last, so that `waybill step` is found in an inactive virtual environment and no other program changes.
    chosen["PATH"] = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
    return chosen


def private_variables(names: Collection[str]) -> list[str]:
    """Those whose values are hidden where the agent prints them."""
    return [name for name in names if not _PLAIN.fullmatch(name) and not _FOR_PYTHON.fullmatch(name)]


def interpreter_environment(names: Collection[str]) -> dict[str, str]:
    """With what Python needs to import the same packages as the worker does."""
    chosen = agent_environment([*names, *filter(_FOR_PYTHON.fullmatch, os.environ)])
    if path := chosen.get("PYTHONPATH"):  # the interpreter starts in another folder
        chosen["PYTHONPATH"] = os.pathsep.join(str(Path(entry).absolute()) for entry in path.split(os.pathsep))
    if sys.platform == "darwin":  # or system libraries abort in a forked process
        chosen["OBJC_DISABLE_INITIALIZE_FORK_SAFETY"] = "YES"
    return chosen
