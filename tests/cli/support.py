"""A folder in which the real `waybill` command is run."""

import json
import subprocess
import time
from contextlib import contextmanager
from itertools import count

from tests.servers import clean_environment

TOKEN = "a-token-for-tests"
ODD = "nul\0 esc\x1b[31m \x1b]0;title\x07 csi\x9b cr\r 🙂 [bold red]x[/] [/nothing] {{ 1 }} \u202e"
ODD_STORED = ODD + " \ufffd"

TOOLS = f"""
import os, time
from pathlib import Path

def note(name):
    with open("started", "a") as file:
        file.write(f"{{name}}\\n")

def echo(value):
    return value

def count(name):
    note(name)
    time.sleep(0.03)
    return name

def gate(name, ctx):
    ctx.progress(f"at the gate {{name}}")
    Path(f"{{name}}.pid").write_text(str(os.getpid()))
    note(name)
    while not Path(f"{{name}}.open").exists():
        time.sleep(0.01)
    return name

def fail(message):
    raise ValueError(message)

def odd(fails):
    text = {ODD!a} + " \\ud800"
    if fails:
        raise ValueError(text)
    return text

def large(size):
    return "é" * size

def files(value, ctx):
    (ctx.out / "deep").mkdir()
    (ctx.out / "deep" / "copy.bin").write_bytes((ctx.folder / "given").read_bytes())
    (ctx.out / "output.json").write_text("the step's own")
    return value

def delegate(agent, ctx):
    return ctx.delegate(agent, "from afar")

def flaky(name):
    note(name)
    if not Path(f"{{name}}.mended").exists():
        raise ValueError(f"{{name}} is broken")
    return name

def spend(name, ctx):
    note(name)
    ctx.usage(cost_usd=0.3)
    return name

def pay(_, ctx):
    return ctx.effect("charge", lambda: os._exit(1))
"""
AGENTS = ("echo", "count", "gate", "fail", "odd", "large", "files", "delegate", "pay", "flaky", "spend")


def team(*names, **others):
    return {"agents": {name: {"python": f"tools:{name}"} for name in names or AGENTS} | others}


def step(id, agent, input=None, **options):
    return {"id": id, "agent": agent, "input": input, **options}


def eventually(probe, seconds=60, explain=lambda: "it never happened"):
    """For what another process does, and gives no other signal of."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.01)
    return found


class Process(subprocess.Popen):
    def __init__(self, command, stem, **options):
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            super().__init__(command, stdin=subprocess.DEVNULL, stdout=out, stderr=err, **options)

    @property
    def out(self):
        return self._out.read_text()

    @property
    def err(self):
        return self._err.read_text()

    def line(self, text):
        """Waits for a line on stderr."""

        def probe():
            has_ended = self.poll() is not None
            found = next((line for line in self.err.splitlines() if text in line), None)
            assert found or not has_ended, self.err
            return found

        return eventually(probe, explain=lambda: f"no line with {text!r} came from {self.args}:\n{self.err}")

    def ends(self, status=0):
        assert self.wait(60) == status, self.err
        return self


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.home = folder / ".waybill"
        self.variables = {"WAYBILL_LISTEN": "127.0.0.1:0"}
        self._processes = []
        self._numbers = count()
        (folder / "tools.py").write_text(TOOLS)
        self.write("waybill.yaml", team())

    def write(self, name, data):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(data if isinstance(data, str) else json.dumps(data, indent=1))
        return name

    def plan(self, *steps, **options):
        return self.write(f"plan{next(self._numbers)}.json", {"steps": steps, **options})

    def environment(self, **variables):
        return clean_environment(**self.variables | variables)

    def run(self, *arguments, status=0, **variables):
        """`out` and `err` are the text of what it printed, with line ends as they were."""
        done = subprocess.run(
            ["waybill", *arguments],
            cwd=self.folder,
            env=self.environment(**variables),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=120,
        )
        done.out, done.err = done.stdout.decode(), done.stderr.decode()
        assert done.returncode == status, done.err + done.out
        assert "waybill/cli/" not in done.err, done.err  # a traceback of ours
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def refused(self, *arguments, **variables):
        done = self.run(*arguments, status=2, **variables)
        assert not done.out
        return done.err

    def start(self, *arguments, **variables):
        stem = self.folder / f"process{next(self._numbers)}"
        process = Process(["waybill", *arguments], stem, cwd=self.folder, env=self.environment(**variables))
        self._processes.append(process)
        return process

    def serve(self, *arguments, **variables):
        """`up` or `orchestrator`; later commands go to it."""
        process = self.start(*arguments, **{"WAYBILL_TOKEN": TOKEN} | variables)
        self.url = json.loads(process.line(' ready"'))["url"]
        self.variables |= {"WAYBILL_URL": self.url, "WAYBILL_TOKEN": TOKEN}
        return process

    @property
    def started(self):
        """What the `count` and `gate` agents have begun, as seen from outside."""
        file = self.folder / "started"
        return file.read_text().split() if file.exists() else []

    def at_gate(self, name, times=1):
        eventually(lambda: self.started.count(name) >= times)
        return int((self.folder / f"{name}.pid").read_text())

    def open_gate(self, name):
        (self.folder / f"{name}.open").touch()

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()


@contextmanager
def project_in(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"))
    try:
        yield project
    finally:
        project.close()
