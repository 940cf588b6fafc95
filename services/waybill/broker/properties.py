"""Reading messages whose AMQP properties are malformed.

RabbitMQ passes on a property that is not UTF-8, or a time after the year 9999. pamqp raises on these, which breaks
the connection; the message then comes again, and again at the head of the dead letters.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from pamqp import decode

_Decoder = Callable[[bytes], tuple[int, Any]]


@cache
def tolerate_malformed() -> None:
    """Such a property is read as absent, or with U+FFFD. It holds for the process: pamqp has one table of decoders."""
    for kind, instead in _INSTEAD.items():
        decode.METHODS[kind] = _tolerant(decode.METHODS[kind], instead)


def _tolerant(decoder: _Decoder, instead: _Decoder) -> _Decoder:
    def decoded(data: bytes) -> tuple[int, Any]:
        try:
            return decoder(data)
        except (ValueError, ArithmeticError, OSError, RecursionError):
            return instead(data)

    return decoded


# Each gives the bytes that the field takes, so that the fields after it, such as the sender's login, are still read.
_INSTEAD: dict[str, _Decoder] = {
    "shortstr": lambda data: (1 + data[0], data[1 : 1 + data[0]].decode(errors="replace")),
    "table": lambda data: (4 + int.from_bytes(data[:4]), {}),
    "timestamp": lambda data: (8, None),
}
