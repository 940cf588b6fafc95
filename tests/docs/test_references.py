"""What the manual names exists: pages, headings, commands, options, and the keys of plans and teams."""

import re

import pytest
import yaml
from typer.main import get_command
from waybill.cli.app import app
from waybill.contracts.errors import Invalid
from waybill.files import load_plan, load_team

from tests.docs.pages import PAGES, ROOT, blocks, prose

WAYBILL = get_command(app)


def faults_in(find):
    return [f"{page.relative_to(ROOT)}: {fault}" for page, text in PAGES.items() for fault in find(page, text)]


def anchors(text):
    titles = re.findall(r"^#+ (.*)", prose(text), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page, text):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(text)):
        path, _, anchor = link.partition("#")
        target = (page.parent / path).resolve() if path else page
        if not target.exists() or (anchor and anchor not in anchors(target.read_text())):
            yield link


def test_every_relative_link_resolves():
    sample = "[a](absent.md) [b](#absent) [c](#manual)"
    assert list(broken_links(ROOT / "README.md", sample)) == ["absent.md", "#absent"]
    assert not faults_in(broken_links)


def test_the_readme_lists_every_page():
    readme = PAGES[ROOT / "README.md"]
    assert not [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme]


def unknown_words(line):
    """`line` is what follows `waybill`, up to where another program's words begin."""
    line = re.split(r" # | -- | \| | && |;|\)", re.sub(r"\"[^\"]*\"|'[^']*'", "X", line))[0]
    command, words = WAYBILL, line.split()
    while hasattr(command, "commands") and words and re.fullmatch(r"[a-z][a-z-]*", words[0]):
        if (command := command.commands.get(name := words.pop(0))) is None:
            return [name]
    known = {"--help"} | {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
    return [option for option in re.findall(r"(?<![\w-])--[a-z][\w-]*", line) if option not in known]


def commands_named(page, text):
    code = "".join(blocks(text, "sh", "console")).replace("\\\n", " ")
    yield from re.findall(r"(?:^|\$ |\$\(|  )waybill ([a-z-].*)", code, re.MULTILINE)
    yield from re.findall(r"`waybill ([a-z-][^`]*)`", prose(text))
    if page.name == "cli.md":
        table = text.partition("## Commands")[2].strip().partition("\n\n")[0]
        yield from (span for row in table.splitlines() for span in re.findall("`([^`]+)`", row.partition(" | ")[0]))


def test_every_command_and_option_exists():
    assert (unknown_words("team show --jsno"), unknown_words("team shw")) == (["--jsno"], ["shw"])

    def find(page, text):
        return [f"{word} in {line}" for line in commands_named(page, text) for word in unknown_words(line)]

    assert not faults_in(find)


def test_the_reference_names_every_command():
    page = ROOT / "docs/cli.md"
    named = {line.split()[0] for line in commands_named(page, PAGES[page])}
    assert not WAYBILL.commands.keys() - named


def test_every_plan_and_team_in_the_manual_loads(tmp_path):
    """A block that is only some steps has no plan to resolve its names in."""
    file, loaded = tmp_path / "block.yaml", []

    def find(page, text):
        for block in blocks(text, "yaml"):
            data = yaml.safe_load(block)
            file.write_text(block)
            try:
                if "steps" in data:
                    plan = load_plan(file)
                    loaded.append(plan.team and plan.check_team(plan.team))
                elif isinstance(data, dict) and data.keys() & {"agents", "policy", "repos", "limits"}:
                    file.write_text(block if "agents" in data else f"agents: {{}}\n{block}")
                    loaded.append(load_team(file))
            except Invalid as error:
                yield str(error)

    assert not faults_in(find) and len(loaded) > 10


@pytest.mark.parametrize("folder", sorted({file.parent.name for file in ROOT.glob("examples/*/*.yaml")} - {"batch"}))
def test_every_example_suits_its_team(folder):
    shared = ROOT / "examples" / folder / "waybill.yaml"
    for file in set(shared.parent.glob("*.yaml")) - {shared}:
        plan = load_plan(file)
        plan.check_team(plan.team or load_team(shared))
