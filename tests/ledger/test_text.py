"""Whatever an agent returns or a stranger sends is read back as it was, from either database."""

from waybill.contracts.topology import Speaker
from waybill.ledger.dead_letters import DeadLetter

from tests.ledger.driver import Driver

TEXTS = [
    "",
    "nul \0 inside",
    r"not a nul: \u0000 \x00 \\",
    "'); DELETE FROM receipts; -- $1 ?1 %s",
    '"quoted" {braces} [1, 2] NULL',
    "\r\n\t\x1b[31m\x7f\u2028\ufeff\uffff",
    "é e\u0301 中文 עברית 🧾\U0010ffff",
    "0123",
    "long " * 300,
]


async def test_any_text_is_stored_alike_as_input_output_summary_and_error(driver, connect):
    steps = [{"id": f"echo{place}", "agent": "echo", "input": text} for place, text in enumerate(TEXTS)]
    steps += [
        {"id": f"fail{place}", "agent": "fail", "input": text, "on_failure": "continue"}
        for place, text in enumerate(TEXTS)
    ]
    await driver.run("r", {"name": "".join(TEXTS), "steps": steps, "output": "end"})

    ledger = await connect()
    run, stored = await ledger.history.snapshot("r")
    by_id = {step.id: step for step in stored}
    assert run.name == "".join(TEXTS)
    for place, text in enumerate(TEXTS):
        echo = by_id[f"echo{place}"]
        assert (echo.input, echo.output, echo.summary or "") == ({"data": text}, {"data": text}, text)
        assert by_id[f"fail{place}"].error == text
    assert (await ledger.history.plan(run.plan_hash))["steps"] == steps
    assert (await ledger.audit.compare("r")).differences == []


async def test_numbers_and_the_order_of_keys_are_kept(driver):
    data = {"z": 2**70, "a": [0.1, 1.0, 1, -0.0, 1e300, True, None], "": {"\0": []}}
    output = await driver.run("r", {"steps": [{"id": "only", "agent": "echo", "input": data}]})
    assert repr(output) == repr(data)


async def test_effect_keys_that_only_look_alike_stay_apart(connect):
    keys = ["k", "K", "k ", "k%", "k_", "é", "e\u0301", "1", "1.0", "'\"\\", "🧾" * 256]
    steps = [{"id": f"s{place}", "agent": "send", "input": {"key": key}} for place, key in enumerate(keys * 2)]
    driver = Driver(await connect(), await connect())  # in turn, so that each key is looked up in the database
    await driver.run("r", {"steps": steps})
    assert driver.effects == keys


async def test_a_dead_letter_keeps_any_bytes_and_a_copy_adds_nothing(driver, ledger):
    letter = DeadLetter(1.5, "somewhere", "echo", "why 🧾", Speaker("default", "echo"), bytes(range(256)))
    await driver.commit(letter, letter)
    await driver.commit(letter, DeadLetter(2.0, "nul\0", None, "nul\0", None, b""))

    assert await ledger.dead_letters.get(letter.id) == letter
    newest, _ = await ledger.dead_letters.list()
    assert (newest.reason, newest.message) == (r"nul\0", b"")
    await ledger.dead_letters.drop(newest.id)
    assert await ledger.dead_letters.list() == [letter]
