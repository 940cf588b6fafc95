"""Log lines go to stderr: readable at a terminal, JSON elsewhere."""

import sys
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from structlog.typing import FilteringBoundLogger


@cache
def log() -> "FilteringBoundLogger":
    import structlog  # slow to import, and a quiet run never logs
    from structlog import processors

    rendering: list[structlog.typing.Processor] = [processors.format_exc_info, processors.JSONRenderer()]
    if sys.stderr.isatty():
        # The default formatter prints local variables, and with them any password.
        rendering = [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
    logger: FilteringBoundLogger = structlog.wrap_logger(
        structlog.PrintLogger(sys.stderr),
        processors=[processors.add_log_level, processors.TimeStamper("iso"), *rendering],
    )
    return logger
