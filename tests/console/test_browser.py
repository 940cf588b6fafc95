"""The console in Chromium, as a person uses it."""

import json
import re
import subprocess
import time
from pathlib import Path

from playwright.sync_api import expect
from waybill.contracts import topology
from waybill.ledger.dead_letters import DeadLetter

from tests.cli.support import step

HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script> [a](javascript:alert(3)) \u202egnp.exe \x1b[2J"
AS_TEXT = HOSTILE.replace("\u202e", r"\u202e").replace("\x1b", r"\u001b")
TABS = ("Graph", "Timeline", "Conversation", "Evidence", "Receipts", "Spend", "Output")


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def box(page, step_id):
    return page.locator(f'.box[data-step="{step_id}"]')


def tab(page, name):
    page.get_by_role("navigation", name="Views of the run").get_by_role("link", name=name).click()
    expect(page.locator(f".view-{name.lower()}")).to_be_visible()
    expect(page.locator(".skeleton")).to_have_count(0)
    return page.locator(".run-view")


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    button(page, "Sign in").click()


def test_the_link_signs_in_once_and_leaves_no_secret_behind(console):
    code, session = console.link.rpartition("/")[2], console.page.evaluate("localStorage['waybill.credential']")
    assert console.page.url == f"{console.url}/#/" and not console.page.context.cookies()
    assert len({code, session, console.token}) == 3
    for request in console.requests:
        assert request.url.startswith(console.url) and not request.headers.get("referer")
        assert all(secret not in request.url.partition("#")[0] for secret in (code, session, console.token))
    assert all(secret not in console.up.err for secret in (code, session, console.token))
    assert console.http.post("/v1/whoami", headers={"Authorization": f"Bearer {code}"}).status_code == 401
    assert console.http.post("/v1/whoami", headers={"Authorization": f"Bearer {session}x"}).status_code == 401
    with console.new_page() as other:
        other.goto(console.link)
        expect(other.get_by_text("This link has been used")).to_be_visible()
        sign_in(other, "wröng")
        expect(other.get_by_role("alert")).to_contain_text("This token is wrong")
        sign_in(other, f"export WAYBILL_URL={console.url} WAYBILL_TOKEN={console.token} ")
        expect(other.get_by_role("heading", name="Inbox")).to_be_visible()
        assert other.evaluate("localStorage.length") == 0
        button(other, "Sign out").click()
        expect(other.get_by_label("Token")).to_be_visible()
        assert other.evaluate("sessionStorage.length") == 0


def test_only_the_consoles_own_files_need_no_token(console):
    policy = console.http.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    folder = re.search(r"(/console/\w+)/app.js", console.http.get("/").text)[1]
    assert console.http.get(f"{folder}/icon.svg").headers["content-security-policy"] == policy
    for path in (folder, f"{folder}/nothing.js", f"{folder}/%2e%2e/settings.py", "/v1/attention", "/openapi.json"):
        assert console.http.get(path).status_code == 401, path
    asking = {"Origin": "http://127.0.0.1:1", "Access-Control-Request-Method": "POST"}
    assert "access-control-allow-origin" not in console.http.options("/v1/cancel", headers=asking).headers


def test_a_merge_is_approved_with_its_diff(console):
    fix = step("fix", "coder", repo="app", writes=["notes.txt"], accept=[{"agent": "tests"}])
    console.submit("merge", fix, {"id": "land", "agent": "merge", "from": "fix", "into": "mended"})
    scope = console.open("fleet").get_by_role("row").filter(has_text="Write scope")
    expect(scope).to_contain_text(re.compile("notes.txt in app.*merge/fix"))
    console.project.open_gate("tests")

    card = console.open("").get_by_role("article", name="Approval: merge land")
    expect(card.locator("tr.removed")).to_have_text(["2-two"])
    expect(card.locator("tr.added")).to_have_text(["2+<img src=x onerror=alert(1)>"])
    expect(card.get_by_role("group", name="Diff")).to_contain_text("Verified")
    card.get_by_label("Remark").fill("looks right")
    button(card, "Approve").click()
    expect(card).to_have_count(0)
    assert console.ends("merge")["state"] == "COMPLETED"
    merged = subprocess.check_output(["git", "show", "mended:notes.txt"], cwd=console.project.folder / "app", text=True)
    assert "onerror" in merged

    page = console.open("runs/merge?step=fix")
    page.get_by_role("button", name=re.compile(r"^fix:1 tests log")).click()
    expect(page.get_by_role("region", name="Evidence")).to_contain_text("all is well")
    expect(tab(page, "Evidence")).to_contain_text("Passed by tests")
    expect(tab(page, "Output")).to_contain_text("mended")


def test_a_form_is_answered_and_keeps_what_is_typed_while_the_page_updates(console):
    form = {
        "to": {},
        "id": {"type": "number"},
        "currency": {"choices": ["EUR", "USD"], "default": "EUR"},
        "urgent": {"type": "boolean", "default": False},
        "extra": {"type": "json", "default": [1]},
    }
    console.submit("form", step("order", "user", "What is to be invoiced?", form=form))
    page = console.open("")
    card = page.get_by_role("article", name="Question: form order")
    card.get_by_label("to", exact=True).fill('two "words"')
    card.get_by_label("id").fill("12345678901234567891")
    card.get_by_label("currency").select_option("USD")
    card.get_by_label("extra").fill("{oops")
    button(card, "Send answer").click()
    expect(card.get_by_role("alert")).to_contain_text("“extra” is not JSON")

    console.submit("only", step("note", "user", form={"count": {"type": "number", "default": 3}}))
    other = page.get_by_role("article", name="Question: only note")
    other.get_by_label("count").fill("")
    button(other, "Send answer").click()
    card.get_by_label("extra").fill('{"a": null}')
    button(card, "Send answer").click()
    assert console.ends("only")["output"] == {"count": 3}
    given = {"to": 'two "words"', "id": 12345678901234567891, "currency": "USD", "urgent": False, "extra": {"a": None}}
    assert console.ends("form")["output"] == given
    expect(console.open("runs/form/output").get_by_role("region", name="Output")).to_contain_text(str(given["id"]))


def test_failures_and_budgets_are_decided(console):
    console.submit("items", step("each", "flaky", "{{ item }}", for_each=["item"] * 5))
    console.submit("costly", step("a", "spend", "a"), step("b", "spend", "b"), budget={"cost_usd": 0.3})
    page = console.open("")
    budget = page.get_by_role("article", name="Budget: costly")
    budget.get_by_role("button", name="Raise the limit").click()
    budget.get_by_label("The new limit for cost_usd").fill("plenty")
    page.keyboard.press("Enter")
    expect(budget.get_by_role("alert")).to_contain_text("plenty")
    budget.get_by_label("The new limit for cost_usd").fill("2")
    page.keyboard.press("Enter")
    assert console.ends("costly")["budget"]["cost_usd"] == {"limit": 2, "used": 0.6}

    failures = page.get_by_role("article", name="Decision: items")
    expect(failures.first).to_contain_text("5 questions are open beneath each")
    expect(failures).to_have_count(3)
    (console.project.folder / "item.mended").touch()
    button(failures.first, "Retry all").click()
    button(page.get_by_role("dialog"), "Retry all").click()
    assert console.ends("items")["output"] == ["item"] * 5
    expect(console.open("runs/costly/spend").locator(".tiles")).to_contain_text("$0.60 of $2.00")


def test_a_dead_letter_is_retried_and_one_that_is_still_bad_says_why(console):
    request = (Path(__file__).parents[2] / "contracts/examples/step.request.json").read_bytes()
    mailbox = topology.mailbox("default", json.loads(request)["recipient"])
    good = DeadLetter(time.time(), mailbox, None, "delivery_limit", None, request)
    bad = DeadLetter(time.time(), mailbox, None, HOSTILE, None, HOSTILE.encode())
    console.bury(good)
    console.bury(bad)
    page = console.open("")
    first, second = (page.get_by_role("listitem", name=f"Dead letter {letter.id}") for letter in (good, bad))
    button(first, "Retry").click()
    expect(first).to_have_count(0)
    button(second, "Retry").click()
    expect(second.get_by_role("alert")).to_contain_text(f"Dead letter {bad.id} stays")
    assert [letter["id"] for letter in console.call("dead/list")["letters"]] == [bad.id]
    button(second, "View").click()
    expect(page.get_by_role("dialog")).to_contain_text(AS_TEXT)
    page.keyboard.press("Escape")
    button(second, "Drop").click()
    button(page, "Drop it").click()
    expect(second).to_have_count(0)
    assert console.call("dead/list")["total"] == 0


def test_a_live_run_is_watched_cancelled_and_retried(console):
    done = step("last", "echo", "the end", accept=[{"expect": "{{ output == 'the end' }}"}])
    console.submit("live", step("first", "gate", "first"), step("talk", "talker"), done)
    page = console.open("runs/live")
    state = page.locator(".run-title > .badge")
    expect(box(page, "first")).to_contain_text("at the gate first")
    expect(box(page, "talk")).to_have_attribute("data-state", "PENDING")
    console.project.open_gate("first")
    expect(box(page, "first")).to_contain_text("Done, unchecked")
    box(page, "talk").click()
    expect(page.get_by_role("complementary").get_by_role("region", name="Live output")).to_contain_text("first line")

    button(page, "Cancel run").click()
    button(page, "Cancel the run").click()
    expect(state).to_have_text("Cancelled")
    expect(box(page, "talk")).to_have_attribute("data-state", "CANCELLED")
    console.project.open_gate("talk")
    button(page, "Retry run").click()
    expect(page.get_by_role("dialog").get_by_role("listitem")).to_contain_text(["Keptfirst", "Runstalk", "Runslast"])
    button(page.get_by_role("dialog"), "Retry").click()
    expect(state).to_have_text("Completed")
    expect(box(page, "last")).to_have_attribute("data-state", "VERIFIED")
    assert console.project.started.count("first") == 1

    expect(tab(page, "Timeline").locator(".lane").nth(1).locator(".span.tone-busy")).to_have_count(2)
    expect(tab(page, "Conversation")).to_contain_text("the run is CANCELLED")
    button(tab(page, "Receipts"), "Verify the chain").click()
    expect(page.get_by_text("is whole, and adds up")).to_be_visible()


def test_hostile_text_stays_text_everywhere(console):
    wrote = step("wrote", "page", HOSTILE, title=HOSTILE, accept=[{"files": ["page.html"]}])
    asks = step("asks", "user", HOSTILE, form={"pick": {"choices": [HOSTILE], "description": HOSTILE}}, wait_for=[])
    twice = step("twice", "user", '{"to":"hidden","to":"shown"}', wait_for=[])
    console.submit("hostile", wrote, step("fails", "fail", HOSTILE), asks, twice, name=HOSTILE, goal=HOSTILE)

    def stays_text(place):
        expect(place).to_contain_text(AS_TEXT)
        assert page.locator("main :is(img, script, iframe, a[href^=javascript])").count() == 0
        assert "\u202e" not in page.locator("main").inner_text()

    page = console.open("")
    stays_text(page.get_by_role("article", name="Decision: hostile fails").locator(".wording"))
    stays_text(page.get_by_role("article", name="Question: hostile asks").locator("form"))
    expect(page.get_by_role("article", name="Approval: hostile twice")).to_contain_text('"to":"hidden"')
    stays_text(console.open("runs?search=HOSTILE").locator("tbody"))
    console.open("runs/hostile?step=wrote")
    stays_text(box(page, "wrote"))
    page.get_by_role("button", name=re.compile("^page.html")).click()
    stays_text(page.get_by_role("region", name="Files"))
    with page.expect_download() as saving:
        button(page, "Download page.html").click()
    assert Path(saving.value.path()).read_text() == HOSTILE and len(page.context.pages) == 1
    for name in ("Conversation", "Evidence"):
        stays_text(tab(page, name))
    tab(page, "Receipts").locator(".receipt").first.click()
    expect(page.locator(".receipts pre")).to_contain_text("<script>")
    expect(console.open("runs/<img src=x onerror=alert(1)>%E0").get_by_role("alert")).to_contain_text("<img src=x")
    console.call("cancel", run_id="hostile")


def test_a_token_sees_what_it_may_not_do_and_is_signed_out_once_revoked(console):
    token = console.call("token/create", name="viewer", roles=["read"])["token"]
    console.submit("guarded", step("ok", "user", "Ship it?"))
    with console.new_page() as page:
        sign_in(console.open("runs/guarded?step=ok", page), token)
        expect(page.get_by_text("This needs the role “approve”")).to_be_visible()
        for name in ("Approve", "Deny", "Cancel run"):
            expect(button(page, name)).to_be_disabled()
        expect(page.get_by_label("Project")).to_have_count(0)
        expect(console.open("?project=talk", page).get_by_role("alert")).to_contain_text("belongs to project")
        page.get_by_role("link", name="Go to your inbox").click()
        expect(page.get_by_role("heading", name="Inbox")).to_be_visible()
        console.call("token/revoke", name="viewer")
        expect(page.locator(".sign-in")).to_contain_text("was revoked")
        expect(page.get_by_label("Token")).to_be_visible()
    console.call("cancel", run_id="guarded")


def test_a_large_run_is_a_small_page_and_is_walked_by_keyboard(console):
    wide = [step(f"s{number}", "echo", wait_for=["each"]) for number in range(100)]
    console.submit("large", step("each", "echo", for_each=list(range(500))), *wide, name="Large")
    console.ends("large")
    page = console.open("")
    for key in "gr":
        page.keyboard.press(key)
    expect(page.get_by_label("Search runs")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("larg")
    expect(page.locator("tbody tr")).to_have_text([re.compile("Large")])
    for key in ("Escape", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".box")).to_contain_text(["500 / 500", "100 / 100"])
    for key in ("j", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("complementary", name="100 steps").get_by_role("listitem")).to_have_count(25)
    page.keyboard.press("Escape")
    expect(box(page, "s0")).to_be_focused()
    page.keyboard.press("]")
    expect(page.locator(".lane")).to_have_count(100)

    page.set_viewport_size({"width": 360, "height": 700})
    for name in TABS:
        tab(page, name)
        assert page.locator("main *").count() < 2_500, name
        assert page.evaluate("[...document.querySelectorAll('main, .run-view')].every(it => it.scrollWidth <= 360)")
    page.set_viewport_size({"width": 1280, "height": 800})


def test_the_commander_of_another_project_is_asked_and_followed_up(console):
    console.model.script("Four.", "Five.")
    page = console.open("runs")
    expect(button(page, "Ask")).to_have_count(0)
    page.get_by_label("Project").select_option("talk")
    expect(page).to_have_url(re.compile("project=talk"))
    page.get_by_role("link", name="Runs").click()
    expect(page.get_by_role("heading", name="No runs yet")).to_be_visible()
    button(page, "Ask").click()
    page.get_by_label("Goal").fill("2 + 2?")
    button(page.get_by_role("dialog"), "Ask").click()
    expect(page.locator(".said")).to_have_text(["2 + 2?", "Four."])
    page.get_by_label("Message").fill("And one more?")
    button(page, "Send").click()
    expect(page.locator(".said")).to_have_text(["2 + 2?", "Four.", "And one more?", "Five."])


def test_an_outage_keeps_the_page_and_says_so(console):
    page = console.open("fleet")
    expect(page.get_by_role("region", name="Agents")).to_be_visible()
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(page.get_by_role("region", name="Agents")).to_be_visible()
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(console.open("runs/nothing").get_by_role("alert")).to_contain_text("There is no run 'nothing'")
