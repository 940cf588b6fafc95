"""Writes the top-level contracts/ folder from the package's own types and tables. Run it with `make contracts`."""

import json
from pathlib import Path

from scripts.generate_contracts import examples, lifecycle, schemas, topology

FOLDER = Path(__file__).parents[2] / "contracts"
WRITTEN_BY_HAND = {"README.md"}


def generate() -> dict[str, str]:
    """The text of each file, by its path in the folder."""
    data = {
        **{f"schemas/{name}.schema.json": schema for name, schema in schemas.schemas().items()},
        **{f"examples/{name}.json": example for name, example in examples.examples().items()},
        "topology.json": topology.topology(),
    }
    return {
        **{path: json.dumps(content, indent=2, ensure_ascii=False) + "\n" for path, content in data.items()},
        "examples/README.md": examples.index(),
        "lifecycle.md": lifecycle.page(),
    }


def read(folder: Path) -> dict[str, str]:
    """What `generate` gave when the folder was last written."""
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("[!.]*") if path.is_file()}
    return {name: path.read_text(encoding="utf-8") for name, path in files.items() if name not in WRITTEN_BY_HAND}


def write(folder: Path) -> None:
    files = generate()
    for stale in read(folder).keys() - files.keys():
        (folder / stale).unlink()
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
