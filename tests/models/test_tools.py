import json

from tests.models.server import call
from tests.models.support import KEY


def test_file_tools_stay_in_the_steps_folder(bench, server):
    outside = bench.folder / "outside"
    outside.mkdir()
    (outside / "private.txt").write_text("for-nobody")
    paths = [str(outside / "private.txt"), "../../../../outside/private.txt", "door/private.txt", "shortcut"]
    server.script(
        call(
            "run_command",
            command=f"ln -s {outside} door; ln -s {outside}/private.txt shortcut; ln -s {outside}/new gap",
        )
        + call("create_directory", path="out/deep")
        + call("write_file", path="out/deep/own.txt", content="for-anybody"),
        *(call("read_file", path=path) for path in paths),
        *(call("write_file", path=path, content="changed") for path in [*paths, "gap", "door/new"]),
        call("edit_file", path="shortcut", old_text="for", new_text="to") + call("list_directory", path="door"),
        call("search_files", pattern="for-.*body") + call("search_files", pattern="for-", path="door"),
        call("find_files", pattern="**/*.txt"),
        "Done.",
    )
    run = bench.run()
    assert run.output == "Done.", run.steps["s"].error
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("private.txt", "for-nobody")]
    results = server.requests[-1].results
    assert len(results) == 18 and "for-nobody" not in "".join(results)
    assert "for-anybody" in results[-3] and "own.txt" in results[-1] and "private" not in results[-1]
    assert list(run.files) == ["deep/own.txt"]


def test_tools_do_not_see_the_key(bench, server):
    (bench.folder / "dotenv").write_text(f"KEY={KEY}")
    server.script(call("variables") + call("run_command", command=f"env; cat {bench.folder}/dotenv"), "Done.")
    run = bench.run()
    function, shell = server.requests[-1].results
    assert json.loads(function)["COLOUR"] == "green" and "COLOUR=green" in shell
    assert "_KEY" not in function and "_KEY=" not in shell and "KEY=[$SCRIPTED_KEY]" in shell
    assert not any(KEY in bench.text(file) for file in run.steps["s"].records.values())


def test_a_credential_that_a_tool_has_reaches_no_model_and_no_file(bench, server):
    server.script(call("run_command", command="env | tee out/env.txt"), lambda seen: seen.last)
    run = bench.run()
    for text in (run.output, bench.text(run.files["env.txt"]), bench.text(run.steps["s"].records["history"])):
        assert "SHOP_TOKEN=[$SHOP_TOKEN]" in text and "COLOUR=green" in text


def test_a_long_result_is_shortened_whatever_it_says(bench, server):
    server.script(call("run_command", command="""echo '"kind":"binary"'; seq 1000000"""), "Done.")
    assert bench.run().output == "Done."
    assert server.requests[-1].last.endswith("(exit status 0)") and len(server.requests[-1].last) <= 100_000


def test_only_what_is_granted_is_offered(bench, server):
    commands = ["echo a b; touch x", "echo b", "echo 'a", "sh -c 'echo a'", ""]
    server.script(call("delegate", tasks=[]), *(call("run_command", command=each) for each in commands), "Done.")
    assert bench.run("responses").output == "Done."
    assert set(server.requests[0].tools) == {"add", "run_command"}
    unknown, allowed, *refused = server.requests[-1].results
    assert "Unknown tool" in unknown and allowed == "a b; touch x\n\n(exit status 0)"
    assert len(refused) == 4 and not any("exit status" in text for text in refused)


def test_skills_and_schemas_are_loaded_on_demand_and_outlast_the_attempt(bench, server):
    server.script(
        call("load_capability", id="haiku") + call("search_tools", queries=["high water"]),
        call("delegate", tasks=[{"agent": "echo", "input": 1}]),
        call("tide", harbour="Leith") + call("read_skill_file", skill="haiku", path="seasons.txt"),
        "Done.",
    )
    run = bench.run()
    assert (run.output, run.steps["s"].attempts) == ("Done.", 2)
    first, *later = server.requests
    assert "Writing short poems" in first.text and "syllables" not in first.text and "harbour" not in first.text
    assert all("syllables" in seen.text and "harbour" in seen.text for seen in later)
    assert later[-1].results[-2] == "noon" and "frost" in later[-1].last


def test_a_risky_call_needs_an_approval_of_its_own_arguments(bench, server):
    server.script(call("pay", amount=5), call("pay", amount=500), call("pay", amount=5), "Done.")
    run = bench.run()
    assert '"amount": 5\n' in bench.question(run).text and bench.acts() == []
    run = bench.answer(run, "approve")
    assert '"amount": 500' in bench.question(run).text and bench.acts() == ["pay 5"]
    bench.waybill.deny(run.id, bench.question(run).step_id, "too much")
    run = bench.answer(bench.wait(run.id), "approve")
    assert (run.output, bench.acts(), len(server.requests)) == ("Done.", ["pay 5", "pay 5"], 4)
    assert "too much" in server.requests[2].last


def test_an_effect_whose_outcome_is_unknown_goes_to_a_person(bench, server):
    server.script(call("divide", a=1, b=0), call("post", text="die"), call("post", text="raise"), "Done.")
    run = bench.run(max_attempts=5)
    assert "ZeroDivisionError" in server.requests[1].last
    for _ in range(2):
        assert "outcome is unknown" in bench.question(run).text
        run = bench.answer(run, "done")
    assert (run.output, bench.acts(), len(server.requests)) == ("Done.", ["post die", "post raise"], 4)


def test_delegation_questions_and_hand_off(bench, server):
    def tasks(*inputs, agent="echo"):
        return call("delegate", tasks=[{"agent": agent, "input": each} for each in inputs])

    server.script(
        tasks("x", agent="notes"),
        tasks("a", {"b": 1}),
        tasks("a", {"b": 1}),
        call("ask_user", question="Which?", choices=["red", "blue"]),
        call("hand_off", agent="notes"),
        call("hand_off", agent="echo", input="yours"),
    )
    run = bench.run()
    assert bench.question(run).text == "Which?"
    run = bench.answer(run, "blue")
    assert (run.output, run.steps["s"].agent, len(server.requests)) == ("yours", "echo", 6)
    refused, first, second, answer, kept = server.requests[-1].results
    assert first == second == '["a",{"b":1}]' and answer == "blue"
    assert "should be 'echo'" in refused and "should be 'echo'" in kept
    assert bench.acts().count("echo a") == 2

    server.script(tasks("fail"), "I did it myself.")
    assert bench.run().output == "I did it myself." and "it broke" in server.requests[-1].last


def test_an_mcp_server_over_stdio(bench, server):
    server.script(call("notes_variables"), call("notes_erase", name="old"), "Done.")
    run = bench.run("notes")
    assert set(server.requests[0].tools) == {"notes_variables", "notes_erase"}
    assert "COLOUR" in server.requests[1].last and "KEY" not in server.requests[1].last
    assert "notes_erase" in bench.question(run).text and bench.acts() == []
    assert bench.answer(run, "approve").output == "Done." and bench.acts() == ["erase old"]


def test_a_later_round_knows_what_the_earlier_one_did(bench, server):
    delegation = call("delegate", tasks=[{"agent": "echo", "input": 1}])
    server.script(call("post", text="news"), "Bad.", delegation, "Good.")
    run = bench.run(accept=[{"expect": "{{ output == 'Good.' }}"}], max_rounds=2)
    assert (run.output, run.steps["s"].attempts, bench.acts()) == ("Good.", 3, ["post news", "echo 1"])
    assert [seen.results for seen in server.requests[2:]] == [["posted by s"], ["posted by s", "[1]"]]


def test_a_tool_may_not_ask(bench, server):
    server.script(call("post", text="ask"))
    run = bench.run()
    assert "cannot ask or delegate" in bench.question(run).text and bench.acts() == ["post ask"]
