"""A real repository, and agents that do to their worktree what their input says."""

import subprocess
import threading
from itertools import combinations
from pathlib import Path

from waybill import Agent
from waybill.core.patterns import overlap

from tests.servers import clean_environment

IDENTITY = ["-c", "user.name=user", "-c", "user.email=user@example.com"]
FILES = {"a.txt": "a\n", "b.txt": "b\n", "src/one.py": "one = 1\n", "src/two.py": "two = 2\n", ".gitignore": "*.log\n"}


def git(folder, *arguments):
    environment = clean_environment(GIT_CONFIG_GLOBAL="/dev/null", GIT_OPTIONAL_LOCKS="0")
    done = subprocess.run(["git", *IDENTITY, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def write(folder, files):
    for name, text in files.items():
        if text is None:
            (folder / name).unlink()
        else:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)


def read(folder):
    found = (
        path for path in Path(folder).rglob("*") if path.is_file() and ".git" not in path.relative_to(folder).parts
    )
    return {str(path.relative_to(folder)): path.read_text() for path in found}


class Repo:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.git("init", "-q", "-b", "main")
        self.first = self.commit(FILES)

    def git(self, *arguments):
        return git(self.folder, *arguments)

    def commit(self, files):
        write(self.folder, files)
        self.git("add", "-A")
        self.git("commit", "-qm", "A change by the user")
        return self.git("rev-parse", "HEAD")

    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)").split()

    def changed(self, branch):
        """The files that differ from the first commit's."""
        names = self.git("diff", "--name-only", "--diff-filter=d", self.first, branch).splitlines()
        return {name: self.git("show", f"{branch}:{name}") + "\n" for name in names}

    def checkout_state(self):
        return self.git("rev-parse", "HEAD"), self.git("status", "--porcelain", "--branch"), read(self.folder)


class Crew:
    """`seen` has what each attempt found, in order. An agent whose input has `gate` waits there to be let on."""

    def __init__(self):
        self.seen = []
        self.gates = {}

    def gate(self, name):
        return self.gates.setdefault(name, (threading.Event(), threading.Event()))

    def agents(self, **more):
        editors = {
            name: Agent(function, capabilities=["edit"]) for name, function in {"coder": self.coder, **more}.items()
        }
        return {"tests": self.tests, "reader": self.coder, **editors}

    def visits(self, prefix):
        return [visit for visit in self.seen if visit["step"].startswith(prefix)]

    def _visit(self, given, ctx, gate):
        visit = {"step": ctx.step_id, "files": read(ctx.worktree), "given": given, "review": ctx.review}
        self.seen.append(visit | {"head": git(ctx.worktree, "rev-parse", "HEAD"), "folder": ctx.worktree})
        if gate:
            reached, opened = self.gate(gate)
            reached.set()
            while not opened.wait(0.01):
                ctx.progress("at the gate")

    def coder(self, order, ctx):
        self._visit(order, ctx, order.get("gate"))
        write(ctx.worktree, order.get("again" if ctx.review else "files", {}))
        if "fail" in order:
            raise ValueError(order["fail"])
        return order.get("say", "Edit it")

    def tests(self, given, ctx):
        """It fails on a file that says BAD, and if both of two files that do not go together are there."""
        self._visit(given, ctx, given["input"].get("check_gate"))
        files = read(ctx.worktree)
        problems = [f"{name} is bad" for name, text in files.items() if "BAD" in text]
        problems += ["fire and ice"] * ({"fire", "ice"} <= files.keys())
        return {"pass": not problems, "findings": problems}


def edit(step_id, files, *, writes=None, order=None, **options):
    return {
        "id": step_id,
        "agent": "coder",
        "repo": "app",
        "writes": writes or list(files),
        "input": {"files": files, **(order or {})},
        "accept": [{"agent": "tests"}],
        "wait_for": [],
        **options,
    }


def merge(source, **options):
    return {"id": f"merge_{source}", "agent": "merge", "from": source, "wait_for": [], **options}


def assert_one_owner(receipts):
    """From each step's request to its end, no other step with an overlapping `writes` was requested."""
    writes, began, ended = {}, {}, {}
    for receipt in receipts:
        task = receipt["run_id"], receipt["step_id"]
        writes[task] = receipt["changes"].get("writes") or writes.get(task)
        if receipt["kind"] == "requested":
            began.setdefault(task, receipt["at"])
        if receipt["changes"].get("closed"):
            ended[task] = receipt["at"]
    pairs = [
        (one, other)
        for one, other in combinations([task for task in began if writes[task]], 2)
        if any(overlap(left, right) for left in writes[one] for right in writes[other])
    ]
    assert pairs and all(ended[one] <= began[other] or ended[other] <= began[one] for one, other in pairs)
