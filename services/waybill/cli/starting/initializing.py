"""Looks at the repository and the machine, and writes what is missing."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from waybill.agents.coding import TOOLS
from waybill.agents.coding.agent import INSTALLING, find_program
from waybill.cli.mcp_clients import write_configuration
from waybill.cli.starting import drafts
from waybill.cli.starting.suites import Tests, find_tests
from waybill.cli.text import indented, show, show_json
from waybill.contracts.errors import Refused
from waybill.contracts.team import AgentSpec
from waybill.extras import require_extra
from waybill.files import load_plan, load_team
from waybill.operations.home import make_home
from waybill.operations.team_file import DEFAULT_TEAM
from waybill.repos.git import GitError, git
from waybill.settings import load_settings

PLAN = Path("fix-issues.yaml")
_SHELL_WORDS = {"&&", "||", "|", ";", ">", "<"}


async def init(test: str | None, clients: Sequence[str], as_json: bool) -> None:
    if clients:
        require_extra("mcp", "--mcp")
    root, home = await _repository_root(), load_settings().home
    tools = [name for name in TOOLS if find_program(AgentSpec.model_validate({"cli": name}), root)]
    if not tools:
        ways = "".join(f"\n  {TOOLS[name].title}: {how}" for name, how in INSTALLING.items())
        raise Refused(f"no coding agent is on PATH; install one, and run `waybill init` again:{ways}")
    tests = _given_tests(test) if test is not None else find_tests(root, (await git(root, "ls-files", "-z")).fields)
    # Another maker's model is the better critic, but Cursor's spending cannot be capped while it runs.
    coder, reviewer = tools[0], "codex" if "codex" in tools else tools[0]
    texts = {
        DEFAULT_TEAM: drafts.team(coder, reviewer, os.path.relpath(root), tests, has_session=bool(clients)),
        PLAN: drafts.plan(PLAN.name, has_tests=tests is not None),
    }
    written = [path for path, text in texts.items() if _create(path, text)]
    await _hide(home, root)
    notes = _notes(coder, tests, None if DEFAULT_TEAM in written else texts[DEFAULT_TEAM])
    notes += [write_configuration(client, Path.cwd()) for client in clients]
    if clients and not any(spec.interactive for spec in load_team(DEFAULT_TEAM).agents.values()):
        notes.append(f"for the session to take steps too, add this agent to {DEFAULT_TEAM}: {drafts.SESSION}")
    if as_json:
        kept = [path for path in texts if path not in written]
        show_json({"tools": tools, "tests": tests and tests.command, "written": written, "kept": kept, "notes": notes})
        return
    show(f"coding agents: {', '.join(TOOLS[name].title for name in tools)}")
    show(f"tests: {shlex.join(tests.command) if tests else 'none found'}")
    for path in texts:
        show(f"wrote {path}" if path in written else f"kept {path}, which was there")
    for note in notes:
        show(f"note: {note}")
    if not clients:
        show(f"to work with the team from a session of your own: waybill init --mcp {coder}")
    show(
        f"\nNext:\n  waybill doctor {PLAN}\n"
        f"""  waybill run {PLAN} --id night --input issues='["First issue", "Second issue"]'\n"""
        "  waybill diff night\n  waybill approve night --all\n  waybill land night"
    )


async def _repository_root() -> Path:
    try:
        root = Path(os.fsdecode((await git(Path(), "rev-parse", "--show-toplevel")).data.removesuffix(b"\n")))
    except GitError as error:
        raise Refused(f"run `waybill init` in the git repository that the agents are to work on ({error})") from None
    if (await git(root, "rev-parse", "--quiet", "--verify", "HEAD", may_end_with=1)).status:
        raise Refused("this repository has no commit yet, and agents see only what is committed; commit first")
    return root


def _given_tests(text: str) -> Tests:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise Refused(f"--test {text!r} cannot be split into words: {error}") from None
    if not words:
        raise Refused("--test takes a command, such as --test 'make test'")
    return Tests(["sh", "-c", text] if _SHELL_WORDS.intersection(words) or "=" in words[0] else words)


def _create(path: Path, text: str) -> bool:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True


async def _hide(home: Path, root: Path) -> None:
    """A new home ignores itself. One that was there is excluded in .git, so that no file of the user's changes."""
    make_home(home)
    home, root = home.resolve(), root.resolve()
    if root in home.parents and (await git(root, "check-ignore", "-q", home / "ledger.db", may_end_with=1)).status:
        excludes = root / (await git(root, "rev-parse", "--git-path", "info/exclude")).text
        excludes.parent.mkdir(exist_ok=True)
        with excludes.open("a", encoding="utf-8") as file:
            file.write(f"\n/{home.relative_to(root)}/\n")


def _notes(coder: str, tests: Tests | None, unwritten_team: str | None) -> list[str]:
    notes = []
    if tests is None:
        notes.append("no test command was found, so only the reviewer checks; --test COMMAND names one")
    if coder == "cursor":
        notes.append("under the plan's cost limit, each Cursor agent needs a `model` or a `price`")
    if unwritten_team:
        try:
            load_plan(PLAN).check_team(load_team(DEFAULT_TEAM))
        except Refused as error:
            notes.append(f"{error}\nThis is the team that the plan was written for:\n  | {indented(unwritten_team)}")
    return notes
