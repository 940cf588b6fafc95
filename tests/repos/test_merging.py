"""Only verified commits reach a branch, and only as they were checked and approved."""

import asyncio

import pytest
from waybill import Conflict
from waybill.operations import table
from waybill.operations.local import local
from waybill.operations.requests import PruneRequest
from waybill.settings import Settings

from tests.repos.support import edit, merge, write
from tests.repos.test_worktrees import result_of


def test_an_approval_shows_the_diff_and_survives_a_clean_merge_whose_checks_run_again(start, repo, crew):
    waybill = start(approve=["merge"])
    steps = [
        edit("a", {"a.txt": "A\n"}),
        edit("b", {"b.txt": "B\n"}),
        {"id": "m", "agent": "merge", "from": ["a", "b"]},
    ]
    first, second = result_of(waybill, steps).questions
    assert b"+B\n" in waybill.read(second.changes[0]["diff"]) and repo.branches() == ["main"]
    for question in (first, second):
        waybill.approve("r", question.step_id, subject=question.subject)
    result = waybill.wait("r", steps=True)

    assert (result.state, result.steps["m"].state) == ("COMPLETED", "VERIFIED")
    assert repo.changed("waybill/r") == {"a.txt": "A\n", "b.txt": "B\n"}
    (again,) = crew.visits("m[")  # the first is a fast-forward to the very commit that passed
    assert again["head"] == repo.git("rev-parse", "waybill/r") == result.branches[0].commit
    effects = [it.facts for it in waybill.receipts("r") if it.kind == "call" and it.step_id.startswith("m[")]
    assert [it["state"] for it in effects] == ["intended", "done"] * 2


def test_a_persons_step_that_showed_the_diff_is_the_approval_and_a_denial_merges_nothing(start, repo):
    waybill, ask = start(approve=["merge"]), {"id": "ok", "agent": "user", "input": "Ship it?"}
    steps = [edit("a", {"a.txt": "A\n"}), ask, {"id": "m", "agent": "merge", "from": "a", "into": "review"}]
    (question,) = result_of(waybill, steps).questions
    assert [part["step"] for part in question.changes] == ["a"] and question.text.endswith("changes into review.")
    waybill.approve("r", "ok")
    assert waybill.wait("r").state == "COMPLETED"

    steps[2]["into"] = "{{ 're' ~ 'lease' }}"  # which the question cannot name
    result_of(waybill, steps, "unnamed")
    waybill.approve("unnamed", "ok")
    assert waybill.wait("unnamed").questions[0].text == "Merge into release of app?"
    assert "release" not in repo.branches()

    result_of(waybill, [edit("b", {"b.txt": "B\n"}), merge("b", into="review")], "denied")
    waybill.deny("denied", "merge_b")
    assert waybill.wait("denied").state == "FAILED"
    assert repo.changed("review") == {"a.txt": "A\n"}


@pytest.mark.parametrize(
    ("theirs", "ours", "again", "finding"),
    [
        ({"a.txt": "theirs\n"}, {"a.txt": "ours\n"}, {"a.txt": "both\n"}, "Merge conflict in a.txt"),
        ({"fire": "f\n"}, {"ice": "i\n"}, {"ice": None, "water": "w\n"}, "fire and ice"),
    ],
)
def test_a_conflict_goes_back_to_its_author_and_needs_a_new_approval(start, repo, crew, theirs, ours, again, finding):
    repo.git("switch", "-qc", "review")
    repo.commit(theirs)
    repo.git("switch", "-q", "main")
    waybill, checks = start(approve=["merge"]), [{"expect": "{{ output == inputs.word }}"}, {"agent": "tests"}]
    steps = [edit("a", ours, writes=[*ours, *again], order={"again": again}, accept=checks), merge("a", into="review")]
    (old,) = result_of(waybill, steps, inputs={"word": {"default": "Edit it"}}).questions
    waybill.approve("r", "merge_a")
    (new,) = waybill.wait("r").questions

    (mending,) = (visit for visit in crew.seen if visit["review"])
    assert finding in mending["review"].findings[0]["problem"]
    assert all(text in mending["files"][name] for side in (theirs, ours) for name, text in side.items())
    assert new.kind == "approval" and repo.changed("review") == theirs
    with pytest.raises(Conflict, match="has changed since it was shown"):
        waybill.approve("r", "merge_a", subject=old.subject)
    waybill.approve("r", "merge_a", subject=new.subject)
    assert waybill.wait("r").state == "COMPLETED"
    assert repo.changed("review") == {name: text for name, text in (theirs | again).items() if text}


def test_conflict_markers_and_unverified_commits_are_never_merged(start, repo):
    steps = [
        edit("a", {"a.txt": "A\n"}),
        merge("a"),
        edit("b", {"a.txt": "B\n"}, writes=["*"], order={"again": {"other": "x"}}),
        merge("b", wait_for=["merge_a"]),
        edit("unchecked", {"c": "c\n"}, accept=[]),
        edit("built_on_it", {"d": "d\n"}, wait_for=["unchecked"]),
        merge("built_on_it"),
        edit("bad", {"e": "BAD\n"}),
        merge("bad"),
        edit("sly", {}, agent="sly", writes=["f"]),
    ]
    waybill = start(agents={"sly": lambda _, ctx: ctx.handoff("merge", {"do": "publish"})})
    found = result_of(waybill, steps, on_failure="continue").steps
    assert "a.txt still has conflict markers" in found["merge_b"].error
    assert "that of unchecked is not" in found["merge_built_on_it"].error
    assert (found["merge_bad"].state, found["merge_bad"].reason) == ("SKIPPED", "bad left no commit to merge")
    assert "not accepted" in found["sly"].error or "refused" in found["sly"].error
    assert repo.changed("waybill/r") == {"a.txt": "A\n"}


def test_a_branch_that_moves_during_the_checks_is_not_overwritten(start, repo, crew):
    def push(files):
        repo.git("switch", "-q", "review")
        repo.commit(files)
        repo.git("switch", "-q", "main")

    def tests(given, ctx):
        if ctx.step_id.startswith("merge") and not crew.visits("merge"):
            push({"second": "2\n"})
        return crew.tests(given, ctx)

    repo.git("branch", "review")
    push({"first": "1\n"})
    steps = [edit("a", {"a.txt": "A\n"}, accept=[{"agent": "pushy"}]), merge("a", into="review")]
    assert result_of(start(agents={"pushy": tests}), steps).state == "COMPLETED"
    assert repo.changed("review") == {"first": "1\n", "second": "2\n", "a.txt": "A\n"}
    assert [visit["head"] == repo.git("rev-parse", "review") for visit in crew.visits("merge")] == [False, True]


def test_a_branch_that_is_checked_out_stays_and_the_result_gets_one_of_its_own(start, repo):
    repo.git("config", "receive.denyCurrentBranch", "updateInstead")
    write(repo.folder, {"b.txt": "being edited\n"})
    before = repo.checkout_state()
    group = [edit("fix", {}, writes="{{ item }}", input={"files": {"{{ item }}": "x\n"}}), merge("fix", into="main")]
    after = {"id": "after", "agent": "reader", "repo": "app", "input": {}}
    result = result_of(start(), [{"id": "each", "for_each": ["p", "q"], "steps": group}, after])
    assert result.state == "COMPLETED", result.questions
    assert repo.checkout_state() == before and repo.changed("waybill/r") == {"p": "x\n", "q": "x\n"}
    assert "on waybill/r, since main is checked out" in result.steps["each[0].merge_fix"].summary


@pytest.mark.parametrize("is_rewritten", [False, True])
def test_a_new_branch_takes_in_what_its_source_gained_overnight(start, repo, crew, is_rewritten):
    waybill = start(approve=["merge"])
    result_of(waybill, [edit("a", {"a.txt": "A\n"}), merge("a")])
    if is_rewritten:
        repo.git("commit", "--amend", "-qm", "Another history")
    repo.commit({"overnight": "o\n"})
    repo.git("switch", "-qc", "feature")
    repo.commit({"unrelated": "u\n"})
    waybill.approve("r", "merge_a")

    assert waybill.wait("r").state == "COMPLETED"
    assert repo.changed("waybill/r").keys() == ({"a.txt"} if is_rewritten else {"a.txt", "overnight"})
    assert ["overnight" in visit["files"] for visit in crew.visits("merge")] == ([] if is_rewritten else [True])


def test_prune_keeps_a_run_whose_commit_was_never_merged(start, tmp_path):
    waybill = start()
    result_of(waybill, [edit("a", {"a.txt": "A\n"}), merge("a")], "merged")
    result_of(waybill, [edit("b", {"b.txt": "B\n"})], "left")

    async def prune(**options):
        async with local(Settings(home=tmp_path / "home")) as client:
            return await client.call(table.PRUNE, PruneRequest(runs=True, older_than=0.001, **options))

    first, second = asyncio.run(prune()), asyncio.run(prune(unmerged=True))
    assert (first.runs, first.unmerged, second.runs) == (1, ["left"], 1)


def test_a_merge_does_not_carry_in_another_branch(start, repo):
    repo.git("branch", "release")
    repo.git("switch", "-qc", "draft")
    repo.commit({"unchecked.txt": "nobody has seen this\n"})
    repo.git("switch", "-q", "main")
    steps = [edit("a", {"a.txt": "A\n"}), merge("a", into="draft"), edit("b", {"b.txt": "B\n"}, wait_for=["merge_a"])]
    steps += [merge("b", into="draft"), merge("b", id="m", into="release", wait_for=["merge_b"], on_failure="continue")]
    result = result_of(start(), steps)
    assert repo.changed("release") == {} and "b.txt" in repo.changed("draft")
    assert "builds on 2 other commits that release lacks" in result.steps["m"].error


def test_an_agents_attributes_hide_nothing_from_the_diff(start):
    waybill = start(approve=["merge"])
    steps = [edit("a", {".gitattributes": "* -diff\n", "a.txt": "A\n"}), edit("b", {"b.txt": "B\n"}, wait_for=["a"])]
    (question,) = result_of(waybill, [*steps, merge("b")]).questions
    first, second = (waybill.read(part["diff"]) for part in question.changes)
    assert b"+A\n" in first and b"+B\n" in second
