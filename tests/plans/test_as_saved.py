"""Team files, jobs, inputs, skills and clients' configurations, as people save and type them."""

import json
from types import SimpleNamespace
from unicodedata import normalize

import pytest
from waybill.agents.model.skills import check_skills, skills
from waybill.batches.loading import load_job
from waybill.batches.reading import DataFile
from waybill.cli.loading import given_inputs
from waybill.cli.mcp_clients import write_configuration
from waybill.cli.starting import drafts
from waybill.contracts.errors import Refused, StepError
from waybill.files import load_plan, load_team

SAVED = {
    "bom": lambda text: f"\ufeff{text}".encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "spaces at the ends": lambda text: text.replace("\n", " \n").encode(),
}
TEAM = """\
agents:
  writer:
    model: "openai:gpt-4o"
    instructions: “Quoted” words, and été, stay
    tools: read
    skills: [my skills]
repos:
  app: {url: ../мой проект, setup: [npm, ci]}
"""
SKILL = "---\nname: haiku\ndescription: Writes 俳句\n---\nFive, seven, five.\n"


@pytest.fixture
def write(tmp_path):
    def written(name, content):
        (path := tmp_path / "my földer" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return written


def with_skill(write, content):
    folder = write("skills/haiku/SKILL.md", content).parents[2]
    return SimpleNamespace(team_folder=folder, spec=SimpleNamespace(skills=["skills"]))


@pytest.mark.parametrize("how", SAVED)
async def test_each_means_the_same_however_it_was_saved(write, how):
    saved = SAVED[how]
    team = load_team(write("team.yaml", saved(TEAM)))
    assert team == load_team(write("team.yaml", TEAM))
    assert (team.agents["writer"].tools, team.repos["app"].url) == (["read"], "../мой проект")

    plan, issues = load_plan(write("plan.yaml", drafts.plan("plan.yaml", False))), saved('[\n"Größe"\n]\n')
    for given in (issues.decode(), f"@{write('issues.json', issues)}"):
        assert given_inputs(plan, [f"issues={given}"]) == {"issues": ["Größe"]}

    (skill,) = (await skills(with_skill(write, saved(SKILL))).load()).skills
    assert skill.description == "Writes 俳句"

    file = write(".mcp.json", saved('{"mcpServers": {\n"другой": {"command": "x"}}}\n'))
    write_configuration("claude", file.parent)
    assert list(json.loads(file.read_bytes())["mcpServers"]) == ["другой", "waybill"]
    assert (b"\r\n" in file.read_bytes()) == (how == "crlf")


@pytest.mark.parametrize("entry", ["command: [“echo”, a]", "command: [echo, “a, b”]", "description: „Text“"])
def test_curly_quotes_are_not_taken_for_text(write, entry):
    with pytest.raises(Refused, match=r"team.yaml:3: .*curly quotes"):
        load_team(write("team.yaml", f"agents:\n  a:\n    {entry}\n"))


@pytest.mark.parametrize("names", ["[KEY=s3cret]", "[$KEY]", "[A; B]"])
def test_env_takes_names(write, names):
    with pytest.raises(Refused, match=r"team.yaml:2: .*name alone") as caught:
        load_team(write("team.yaml", f"agents:\n  a: {{command: [cat], env: {names}}}\n"))
    assert "s3cret" not in str(caught.value)


async def test_what_cannot_be_read_is_named_and_left_alone(write):
    plan = load_plan(write("plan.yaml", drafts.plan("plan.yaml", False)))
    for given, cause in [("[“a”]", "curly quotes"), (f"@{write('i.json', '[1]'.encode('utf-16'))}", "not UTF-8")]:
        with pytest.raises(Refused, match=cause):
            given_inputs(plan, [f"issues={given}"])
    with pytest.raises(StepError, match=r"SKILL.md.*UTF-8"):
        await check_skills(with_skill(write, SKILL.encode("utf-16")))
    for content, cause in [("{}".encode("utf-16"), "not UTF-8"), (b'{"mcpServers": []}', "not the maps")]:
        file = write(".mcp.json", content)
        with pytest.raises(Refused, match=cause):
            write_configuration("claude", file.parent)
        assert file.read_bytes() == content


def test_accents_match_however_they_are_composed_and_labels_are_parted_by_commas(write):
    job = "agent: a\ntaxonomy: {name: t, version: 1, labels: [LABELS]}\n"
    taxonomy = load_job(write("job.yaml", job.replace("LABELS", "café, thé"))).taxonomy
    assert taxonomy.checked([normalize("NFD", "CAFÉ")]) == ["café"]
    data = DataFile(write("data.csv", normalize("NFD", "Title\n\nid;résumé\n;\n1;a\n")), "résumé", "UTF-8")
    assert [row.cells for row in data.rows] == [["1", "a"]]
    with pytest.raises(Refused, match="read as one label"):
        load_job(write("job.yaml", job.replace("LABELS", "a; b; c")))
