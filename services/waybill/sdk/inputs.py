"""A program's values, as a run's inputs."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from waybill.contracts.errors import Refused, StepError
from waybill.core.encoding import encode
from waybill.core.graph import Graph

Inputs = Mapping[str, Any]


def prepared(graph: Graph, inputs: Inputs) -> dict[str, Any]:
    """JSON data, and a Path for each file to upload. Only the plan says which inputs are files."""
    specs = graph.plan.inputs
    return {name: _prepare(name, specs[name].type if name in specs else "json", data) for name, data in inputs.items()}


def _prepare(name: str, kind: str, data: Any) -> Any:
    if kind == "file" and isinstance(data, str | PathLike):
        if not Path(data).is_file():
            raise Refused(f"inputs.{name}: {data} is not a file")
        return Path(data)
    if kind == "path" and isinstance(data, str | PathLike):
        return str(Path(data).absolute())  # a team file's agents start in its folder, not here
    try:
        return from_json(encode(data))
    except StepError as error:
        raise Refused(f"inputs.{name}: {error}") from None
