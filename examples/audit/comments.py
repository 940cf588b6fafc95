"""A command agent: any program that reads its input on stdin and prints its output."""

import json
import re
import sys
import tokenize
from pathlib import Path

MARK = re.compile(r"\b(TODO|FIXME|XXX|noqa|nosec|type: ignore)\b")

sources = json.load(sys.stdin.buffer)
findings = []
for name in sources["files"]:
    with tokenize.open(Path(sources["folder"], name)) as file:
        for token in tokenize.generate_tokens(file.readline):
            if token.type == tokenize.COMMENT and (mark := MARK.search(token.string)):
                findings.append({"file": name, "line": token.start[0], "note": mark[0]})
json.dump(findings, sys.stdout)
