"""One `waybill up`, one browser and one signed-in page, for the one file of tests that uses them.

They last for that module only, since Playwright keeps an event loop running in the thread.
"""

import json
import re
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import httpx
import pytest
from playwright.sync_api import expect

from tests.cli.support import eventually, project_in, team
from tests.console.chromium import chromium
from tests.models.server import ModelServer

expect.set_options(timeout=30_000)

MEND = "printf 'one\\n<img src=x onerror=alert(1)>\\nthree\\n' > notes.txt"
TALK = "echo first line; until [ -e talk.open ]; do sleep 0.05; done"
AGENTS = {
    "coder": {"command": ["sh", "-c", MEND], "capabilities": ["read", "edit"]},
    "tests": {"command": ["sh", "-c", "until [ -e $0 ]; do sleep 0.05; done; echo all is well", "GATE"]},
    "talker": {"command": ["sh", "-c", TALK]},
    "page": {"python": "pages:write"},
}
PAGES = "def write(text, ctx):\n    (ctx.out / 'page.html').write_text(text)\n    return text\n"


class Console:
    def __init__(self, project, up, browser, model):
        self.project, self.up, self.browser, self.model = project, up, browser, model
        self.url = json.loads(up.line(' ready"'))["url"]
        self.token, self.link = re.search(r"WAYBILL_TOKEN=(\S+)\n# The console: (\S+)", up.out).groups()
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        self.faults, self.requests = [], []

    @contextmanager
    def new_page(self):
        """With storage of its own."""
        with self.browser.new_context(viewport={"width": 1280, "height": 800}, reduced_motion="reduce") as context:
            page = context.new_page()
            page.on("pageerror", lambda error: self.faults.append(error.stack))
            page.on("dialog", lambda dialog: (self.faults.append("a script has run"), dialog.dismiss()))
            page.on("console", self._on_message)
            page.on("request", lambda request: self.requests.append(request))
            yield page

    def _on_message(self, message):
        """A breach of the Content-Security-Policy is such an error. A refusal's status is not a fault."""
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    def open(self, address, page=None):
        page = page or self.page
        page.goto(f"{self.url}/#/{address}")
        return page

    def call(self, operation, **body):
        response = self.http.post(f"/v1/{operation}", json=body, headers={"Authorization": f"Bearer {self.token}"})
        assert response.is_success, response.text
        return response.json()

    def submit(self, run_id, *steps, **options):
        self.call("submit", id=run_id, plan={"steps": steps, **options})

    def ends(self, run_id):
        eventually(lambda: self.call("wait", run_id=run_id)["state"] not in ("RUNNING", "BLOCKED"))
        return self.call("status", run_id=run_id)

    def bury(self, letter):
        """No broker can be reached from outside an embedded process, so a dead letter is put in its ledger."""
        columns = "project, id, died_at, address, owner, reason, speaker, message"
        with closing(sqlite3.connect(self.project.home / "ledger.db", timeout=30)) as ledger, ledger:
            ledger.execute(f"INSERT INTO dead_letters ({columns}) VALUES ('default'{', ?' * 7})", letter.as_row())


def _make_repository(project):
    project.write("app/notes.txt", "one\ntwo\nthree\n")
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-qb", "main"], ["add", "."], [*author, "commit", "-qm", "Start"]):
        subprocess.run(["git", *command], cwd=project.folder / "app", env=project.environment(), check=True)


@pytest.fixture(scope="module")
def _console(tmp_path_factory):
    with project_in(tmp_path_factory) as project, ModelServer() as model, chromium() as browser:
        _make_repository(project)
        agents = json.loads(json.dumps(AGENTS).replace("GATE", str(project.folder / "tests.open")))
        project.write("pages.py", PAGES)
        cast = team("echo", "gate", "fail", "flaky", "spend", **agents)
        project.write("waybill.yaml", cast | {"repos": {"app": {"url": "app"}}})
        project.write("talk.yaml", {"agents": {"commander": model.agent()}})
        console = Console(project, project.start("up", "--also", "talk=talk.yaml"), browser, model)
        with console.http, console.new_page() as console.page:
            console.page.goto(console.link)
            expect(console.page.get_by_role("heading", name="Nothing needs you")).to_be_visible()
            yield console
        console.up.terminate()
        console.up.wait(60)
        assert "Traceback" not in console.up.err


@pytest.fixture
def console(_console):
    _console.faults.clear()
    yield _console
    assert not _console.faults
