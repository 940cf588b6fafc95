"""What a pattern covers, when two may meet, and what a plan may say about repositories."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from waybill.contracts.errors import Invalid
from waybill.core.branches import branch_fault, own_branch
from waybill.core.patterns import covers, overlap
from waybill.core.validation import check_team
from waybill.files import parse_plan, parse_team

from tests.repos.support import edit, merge

TEAM = {
    "agents": {"coder": {"command": ["true"], "capabilities": ["edit"]}, "tests": {"command": ["true"]}},
    "repos": {"app": {"url": "."}},
}


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("src/**", ["src/a.py", "src/deep/b.py"], ["srcs/a.py", "lib/src/a.py"]),
        ("./src/", ["src/a.py"], ["src.py"]),
        ("README.md", ["README.md"], ["docs/README.md", "readme.md"]),
        ("*.py", ["a.py", ".hidden.py"], ["src/a.py"]),
        ("**/test_?.py", ["test_a.py", "x/y/test_b.py"], ["x/test_ab.py"]),
        ("app/[id]/page.tsx", ["app/[id]/page.tsx"], ["app/i/page.tsx"]),
        (".", ["anything/at/all"], []),
    ],
)
def test_a_pattern_starts_at_the_root(pattern, inside, outside):
    assert [path for path in [*inside, *outside] if covers(pattern, path)] == inside


def test_scopes_that_cannot_meet_do_not_overlap():
    for one, other in [("src/**", "docs/**"), ("src/a.py", "src/b.py"), ("src/*.py", "src/*.md"), ("a*", "b*/x")]:
        assert not overlap(one, other)
    assert overlap("SRC/a.py", "src")


def joined(alphabet, *more):
    return st.lists(st.sampled_from(more or "a") | st.text(alphabet, min_size=1, max_size=3), min_size=1, max_size=3)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(joined("ab*?", "**", "*").map("/".join), min_size=6, max_size=6), joined("ab").map("/".join))
def test_patterns_that_cover_one_path_overlap(patterns, path):
    covering = [pattern for pattern in patterns if covers(pattern, path)]
    assert all(overlap(one, other) for one in covering for other in covering)


def test_every_run_has_a_branch_name_that_git_takes():
    names = {own_branch(run_id) for run_id in ("r1", "daily@2027-01-04T03:00:00Z", "a..b", "a.", "a.lock", "a")}
    assert len(names) == 6 and not any(map(branch_fault, names))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([{"id": "a", "agent": "coder", "repo": "app", "requires": ["edit"]}], "'edit' needs 'writes'"),
        ([{"id": "a", "agent": "coder", "writes": ["x"]}], "'writes' needs a 'repo'"),
        ([edit("a", {"x": ""}, repo="ap")], "unknown repository 'ap'; did you mean 'app'?"),
        ([edit("a", {"../x": ""})], "must be relative to the repository's root"),
        ([edit("a", {"src\\x": ""})], "has a backslash"),
        ([edit("a", {"x": ""}, agent="tests", accept=[])], "agent 'tests' lacks the capability 'edit'"),
        ([edit("a", {"x": ""}, accept=[]), merge("a")], "step 'a' has no check"),
        ([edit("a", {"x": ""}), merge("a", into="--force")], "is not a branch's name"),
        ([edit("a", {"x": ""}), merge("a", input={"do": "publish"})], "'input' has no effect on a merge step"),
        ([edit("a", {"x": ""}), merge("b")], "unknown step 'b'"),
        ([edit("a", {"x": ""}, accept=[{"agent": "merge"}])], "gives no verdict"),
    ],
)
def test_a_plan_that_could_not_work_is_refused(steps, message):
    with pytest.raises(Invalid) as caught:
        check_team(parse_plan({"steps": steps}), parse_team(TEAM))
    assert message in str(caught.value)


def test_a_team_keeps_its_merge_agent_out_of_its_text_and_secrets_out_of_its_urls():
    team = parse_team(TEAM)
    assert "merge" in team.agents and parse_team(team.model_dump(exclude_defaults=True)) == team
    with pytest.raises(Invalid, match="credential helper") as caught:
        parse_team({"repos": {"app": {"url": "https://s3cret@example.com/app.git"}}})
    assert "s3cret" not in str(caught.value)
