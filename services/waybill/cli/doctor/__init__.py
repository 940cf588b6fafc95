"""`doctor`."""

from typing import Literal, NamedTuple


class Result(NamedTuple):
    """Unless it is `ok`, the text says how to mend it. A warning does not stop a run."""

    level: Literal["ok", "warning", "problem"]
    subject: str
    text: str
