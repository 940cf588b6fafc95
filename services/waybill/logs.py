"""Log lines go to stderr: JSON from a service, unless it has a terminal, and otherwise text for a person."""

import os
import sys
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from structlog.typing import FilteringBoundLogger, Processor

LEVELS = ("debug", "info", "warning", "error")
_is_service = False


def log_as_a_service() -> None:
    """The process is ours, so libraries' lines and Python's warnings take the same form."""
    import logging

    from structlog import stdlib

    global _is_service
    _is_service = True
    log.cache_clear()
    handler = logging.StreamHandler(sys.stderr)
    processors = [stdlib.add_logger_name, stdlib.ProcessorFormatter.remove_processors_meta, *_rendering()]
    handler.setFormatter(stdlib.ProcessorFormatter(processors=processors))
    # Never lower: libraries' other lines hold URLs, headers and whole messages.
    handler.setLevel(logging.ERROR if _level() == "error" else logging.WARNING)
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)


def logs_envelopes() -> bool:
    return _level() == "debug"


@cache
def log() -> "FilteringBoundLogger":
    import structlog  # slow to import, and a quiet run never logs

    logger: FilteringBoundLogger = structlog.wrap_logger(
        structlog.PrintLogger(sys.stderr), _rendering(), structlog.make_filtering_bound_logger(_level())
    )
    return logger


def _level() -> str:
    """A wrong value is refused with the other settings."""
    level = os.environ.get("WAYBILL_LOG_LEVEL", "").strip().lower()
    return level if level in LEVELS else "info"


def _rendering() -> "list[Processor]":
    from structlog import dev, processors

    chosen, at_terminal = os.environ.get("WAYBILL_LOG_FORMAT", "").strip().lower(), sys.stderr.isatty()
    if chosen == "json" or (chosen != "text" and _is_service and not at_terminal):
        stamp = processors.TimeStamper("iso")
        return [processors.add_log_level, stamp, processors.format_exc_info, processors.JSONRenderer()]
    # The default formatter prints local variables, and with them any password.
    colors = at_terminal and not os.environ.get("NO_COLOR")
    text = dev.ConsoleRenderer(colors=colors, exception_formatter=dev.plain_traceback, sort_keys=False)
    return [processors.add_log_level, processors.TimeStamper("%H:%M:%S", utc=False), text]
