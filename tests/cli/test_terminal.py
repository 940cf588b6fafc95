"""The command at a real terminal."""

import os
import pty
import subprocess
from contextlib import contextmanager, suppress

from tests.cli.support import step


class Screen:
    def __init__(self, descriptor):
        self._descriptor = descriptor
        self.seen = b""

    def until(self, text=None):
        """Reads up to this text, or to the end."""
        start = len(self.seen)
        with suppress(OSError):  # Linux's way to say that the other end has closed
            while not (text and text in self.seen[start:]) and (data := os.read(self._descriptor, 65536)):
                self.seen += data
        assert text is None or text in self.seen[start:], self.seen.decode()

    def type(self, line):
        os.write(self._descriptor, line + b"\n")


@contextmanager
def terminal(project, *arguments, status=0):
    ours, theirs = pty.openpty()
    environment = project.environment(TERM="xterm", COLUMNS=250, LINES=30)
    process = subprocess.Popen(
        ["waybill", *arguments], cwd=project.folder, env=environment, stdin=theirs, stdout=theirs, stderr=theirs
    )
    os.close(theirs)
    try:
        yield (screen := Screen(ours))
        screen.until()
        assert process.wait() == status, screen.seen.decode()
    finally:
        process.kill()
        process.wait()
        os.close(ours)


def test_it_shows_the_steps_and_asks(project):
    each = {"id": "each", "agent": "echo", "for_each": list(range(100))}
    plan = project.plan(each, step("ok", "user", "Ship it?"), step("last", "echo", "shipped"))
    with terminal(project, "run", plan) as screen:
        screen.until(b"approve | deny")
        screen.type(b"perhaps")
        screen.until(b"not 'perhaps'")
        screen.type(b"y")
    assert b"100 DONE (unchecked)" in screen.seen and b"each[50]" not in screen.seen
    assert b"Ship it?" in screen.seen and screen.seen.endswith(b"shipped\r\n")


def test_enter_leaves_a_question_open(project):
    with terminal(project, "run", project.plan(step("ok", "user")), "--id", "r", status=3) as screen:
        screen.until(b"approve | deny")
        screen.type(b"")
    assert b"waybill approve r ok" in screen.seen


def test_an_agents_text_stays_text(project):
    plan = project.plan(step("bad", "odd", True, on_failure="continue"), step("good", "odd", False))
    for command in (
        ["run", plan, "--id", "r"],
        ["status", "r"],
        ["status", "r", "--json"],
        ["receipts", "r"],
        ["output", "r"],
    ):
        with terminal(project, *command) as screen:
            pass
        seen = screen.seen.decode()
        assert "🙂 [bold red]x[/] [/nothing]" in seen
        assert not any(raw in seen for raw in ("\0", "esc\x1b", "\x1b]0;", "\x07", "\x9b", "cr\r", "\u202e")), command


def test_a_form_is_asked_field_by_field(project):
    form = {"size": {"type": "number"}, "colour": {"choices": ["red", "blue"], "default": "red"}, "note": {}}
    with terminal(project, "run", project.plan(step("ask", "user", form=form)), "--id", "r") as screen:
        screen.until(b"size (number)")
        screen.type(b"big")
        screen.until(b"not 'big'")
        screen.type(b"3")
        screen.until(b'colour (red | blue; default "red")')
        screen.type(b"")
        screen.until(b"note (string)")
        screen.type(b"it's a=b")
    assert project.json("output", "r") == {"size": 3, "colour": "red", "note": "it's a=b"}


def test_a_new_goal_is_confirmed_at_the_terminal(project):
    project.run("run", project.plan(step("a", "echo"), goal="old"), "--id", "r")
    plan = project.plan(step("a", "echo"), goal="new")
    for typed, status, version in ((b"", 2, 1), (b"yes", 0, 2)):
        with terminal(project, "replan", "r", plan, status=status) as screen:
            screen.until(b"go on?")
            screen.type(typed)
        assert b"from 'old' to 'new'" in screen.seen and project.json("status", "r")["version"] == version
