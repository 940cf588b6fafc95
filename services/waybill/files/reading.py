"""Reads a YAML or JSON file into a tree that knows its lines."""

import json
import re
from pathlib import Path
from typing import Any

from waybill.contracts.errors import Refused
from waybill.contracts.limits import MAX_PLAN_BYTES
from waybill.files.report import Unreadable
from waybill.files.tree import build_tree

# What JSON may hold in a string and YAML may not: escaped surrogate pairs, and a few characters as they are.
_JSON_ONLY = re.compile(r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
# Line breaks to libyaml, but not to YAML 1.2 or to most editors.
_OLD_LINE_BREAK = re.compile(r"[\x85\u2028\u2029]")


def read_tree(path: Path) -> Any:
    text = read_text(path)
    is_json = _is_json(path, text)
    if is_json:
        text = _JSON_ONLY.sub(_yaml_escape, text).replace("\t", " ")
    elif separator := _OLD_LINE_BREAK.search(text):
        cause = f"the line holds the invisible line break U+{ord(separator[0]):04X}; delete it, or use an ordinary one"
        raise Unreadable(str(path), [(text.count("\n", 0, separator.start()) + 1, cause)])
    tree = build_tree(str(path), text, is_json=is_json)
    if tree is None:
        raise Refused(f"{path}: the file is empty")
    return tree


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_PLAN_BYTES + 1)
    except FileNotFoundError:
        raise Refused(f"{path}: there is no such file") from None
    except IsADirectoryError:
        raise Refused(f"{path}: this is a folder; name a YAML or JSON file") from None
    except OSError as error:
        raise Refused(f"{path}: it cannot be read: {error.strerror}") from None
    if len(content) > MAX_PLAN_BYTES:
        raise Refused(f"{path}: it is larger than {MAX_PLAN_BYTES >> 20} MiB; pass large data as an input of type file")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause = f"the file is not UTF-8 (byte 0x{error.object[error.start]:02x}); save it as UTF-8"
        raise Unreadable(str(path), [(line, cause)]) from None


def _is_json(path: Path, text: str) -> bool:
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        if path.suffix.lower() == ".json" and text.strip():
            raise Unreadable(
                str(path), [(error.lineno, f"not valid JSON: {error.msg} (column {error.colno})")]
            ) from None
        return False
    except RecursionError:
        pass  # the tree refuses it, with its line
    return True


def _yaml_escape(match: re.Match[str]) -> str:
    if match[0] == "\\\\":
        return match[0]
    character = json.loads(f'"{match[0]}"')
    return f"\\U{ord(character):08x}"
