"""The one spelling of a value as JSON, so that its hash is the same wherever it is kept."""

from json import JSONEncoder

from pydantic_core import to_jsonable_python

# Models, dataclasses, dates, paths and sets are written as pydantic writes them.
compact = JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=to_jsonable_python).encode
