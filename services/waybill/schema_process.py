"""A schema check that may be slow runs in a process of its own, since the validator cannot be interrupted."""

import math
import resource
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from waybill.contracts import limits
from waybill.contracts.errors import StepError
from waybill.core.encoding import encode, shorten
from waybill.core.schema_sizes import is_light, is_quick
from waybill.core.schemas import schema_findings

_MEMORY_PER_BYTE = 32  # of JSON, once it is read


def bounded_findings(schema: dict[str, Any], data: Any) -> list[str]:
    """As schema_findings. Raises StepError if the check takes more time or memory than it may."""
    if is_light(schema) or is_quick(schema, len(encoded := encode(data))):
        return schema_findings(schema, data)
    command = [sys.executable, "-P", "-m", __name__, str(limits.MAX_SCHEMA_SECONDS)]
    # In its own session, Ctrl-C does not reach it and pass for a failed check. Its limits end it in any case.
    given = b"%b\n%b" % (encode(schema), encoded)
    done = subprocess.run(command, input=given, capture_output=True, check=False, start_new_session=True)
    if done.returncode < 0 or b"MemoryError" in done.stderr:
        limit = f"{limits.MAX_SCHEMA_SECONDS} s or {limits.MAX_SCHEMA_MEMORY_BYTES >> 30} GiB"
        raise StepError(f"the schema check takes more than {limit}; simplify its patterns and recursive $refs")
    if done.returncode:
        raise StepError(f"the schema check failed: {shorten(done.stderr.decode(errors='replace').strip(), 600)}")
    return list(from_json(done.stdout))


def _check(seconds: int) -> None:
    schema, encoded = from_json(sys.stdin.buffer.readline()), sys.stdin.buffer.read()
    data = from_json(encoded)
    for kind, most in (
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_CPU, math.ceil(time.process_time()) + seconds),
        (resource.RLIMIT_AS, limits.MAX_SCHEMA_MEMORY_BYTES + len(encoded) * _MEMORY_PER_BYTE),
    ):
        with suppress(ValueError):  # a lower limit holds already
            resource.setrlimit(kind, (most, most))
    sys.stdout.buffer.write(encode(schema_findings(schema, data)))


if __name__ == "__main__":
    _check(int(sys.argv[1]))
