import subprocess

from tests.models.server import call
from tests.servers import clean_environment


def test_edits_in_a_worktree_keep_to_their_scope_and_outlast_the_attempt(bench, server):
    app = bench.folder / "app"
    (app / "src").mkdir(parents=True)
    for name, text in {"src/a.py": "one\n", "src/old.py": "", "README": "Read me.\n"}.items():
        (app / name).write_text(text)

    def git(*words):
        command = ["git", "-c", "user.name=Tests", "-c", "user.email=tests@example.com", *words]
        return subprocess.check_output(command, cwd=app, env=clean_environment(), text=True)

    git("init", "-qb", "main")
    git("add", ".")
    git("commit", "-qm", "Start")
    server.script(
        call("edit_file", path="src/a.py", old_text="one", new_text="two")
        + call("run_command", command="rm src/old.py"),
        call("write_file", path="src/../README", content="x") + call("write_file", path=".git/config", content="x"),
        call("step_write_file", path="out/report", content="Edited.") + call("pay", amount=1),
        call("edit_file", path="src/a.py", old_text="two", new_text="three"),
        call("delegate", tasks=[{"agent": "echo", "input": 1}]),
        call("read_file", path="src/a.py"),
        "Edit a",
    )
    steps = [
        {"id": "s", "agent": "chat", "repo": "app", "writes": ["src/**"], "accept": [{"files": ["report"]}]},
        {"id": "land", "agent": "merge", "from": "s", "into": "review"},
    ]
    run = bench.wait(bench.waybill.submit({"steps": steps}))
    run = bench.answer(run, "approve")
    assert bench.question(run).step_id.startswith("land")
    run = bench.answer(run, "approve")
    assert (run.state, run.steps["s"].attempts, len(server.requests)) == ("COMPLETED", 3, 7)
    assert all("not among the files" in text for text in server.requests[2].results[2:])
    assert "three" in server.requests[-1].last and "Change only src/**" in server.requests[0].system
    assert git("diff", "--name-status", "main", "review") == "M\tsrc/a.py\nD\tsrc/old.py\n"
    assert git("show", "review:src/a.py") == "three\n"

    server.script("Nothing to say.")
    assert bench.run(repo="app").output == "Nothing to say."
    assert "read_file" in server.requests[-1].tools and "write_file" not in server.requests[-1].tools
