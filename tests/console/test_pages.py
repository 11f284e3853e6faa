"""The pages, in Chromium."""

import tomllib

import pytest
from playwright.sync_api import expect

from tests.console.conftest import ADMIN, AUDITOR, Console, admin, with_operators
from tests.exa.conftest import TIDES, article
from tests.rig.providers import FAKES
from tests.rig.servers import redirect
from tests.rig.services import PROVIDER_KEY
from tests.rig.waiting import eventually
from tests.rig.wire import KEY

MARKUP = "<img src=x onerror=alert(1)></td><script>alert(2)</script>"
HOSTILE_HOST = "x'onclick=alert(3)&amp;.test"
LONG_HOST = ".".join(["w" * 60] * 4) + ".test"
PAGES = ("Overview", "Audit", "Policies", "Providers", "Keys and wallets")


@pytest.fixture
def gateway(sealed):
    engine, brave = FAKES["searxng"](sealed.site()), FAKES["brave"](sealed.site())
    engine.hits = [{"url": "http://site.test/old", "title": MARKUP, "snippet": MARKUP}]
    sealed.http.pages |= {"/old": redirect("/tides"), "/tides": article(MARKUP, TIDES)}
    with_operators(sealed.gateway).configure(
        clients={"agent": {"key": "env:AGENT_KEY", "scopes": ["proxy", "contents", "search"]}},
        policies={"default": {"allow": ["site.test"]}},
        providers={
            "home": {"kind": "searxng", "endpoint": engine.url},
            "brave": {"endpoint": brave.url},
        },
        roles={"search": ["home"]},
        browser={"enabled": False},
    )
    return sealed.gateway.start()


def get(gateway, host, path="/"):
    return gateway.wire().get(f"http://{host}{path}", f"Host: {host}").status


def test_an_operators_questions_are_answered_and_hostile_strings_stay_text(gateway, browser):
    gateway.post("/search", query="tides", contents={"text": True}, userIdentifier="task-7")
    gateway.contents(f"javascript:{MARKUP}", f"http://{HOSTILE_HOST}/{MARKUP}")
    assert get(gateway, LONG_HOST) == get(gateway, "other.test") == 403
    eventually(lambda: admin(gateway, "GET", "audit?host=other.test")["records"])
    console = Console(browser, gateway).sign_in()
    page = console.page

    expect(console.region("Bytes out, by client")).to_contain_text("agent")
    expect(console.region("Hosts")).to_contain_text(LONG_HOST)
    console.link("Yesterday")
    expect(console.region("Totals")).to_contain_text("No agent asked for anything")
    console.link("Hour")
    console.region("Clients").get_by_role("link", name="agent").click()
    expect(page).to_have_url(f"{console.url}/#/audit?since=1h&client=agent")
    for text in ("onerror", HOSTILE_HOST):
        expect(console.region("Records")).to_contain_text(text)

    console.link("API calls")
    console.press("POST /search")
    page.reload()  # the URL holds the filters and the open request
    expect(console.dialog).to_contain_text("task-7")
    expect(console.dialog.locator(".tree .tree .tree summary")).to_contain_text(
        "http://site.test/tides"
    )
    page.keyboard.press("Escape")

    # The API refuses such a user, but the page must not depend on that.
    fields = ("user", "client", "url", "reason", "rule", "via")
    forged = gateway.journal(event="decision")[0] | dict.fromkeys(fields, f"{MARKUP}\u202e")
    tree = [{"kind": MARKUP, "record": forged, "children": []}]
    page.route(
        "**/admin/audit/requests/*", lambda route: route.fulfill(json={"tree": tree}), times=1
    )
    console.press("POST /search")
    expect(console.dialog.get_by_role("definition").nth(3)).to_have_text(f"{MARKUP}\\u202e")
    console.press("Close")

    console.press("Verify the log")
    expect(console.dialog).to_contain_text("Intact")
    console.press("Close")

    console.link("Refused")
    console.press("Live", "switch")
    console.settle()
    assert get(gateway, "late.test") == 403
    expect(console.region("Records").locator("tbody tr").first).to_contain_text("late.test")
    console.press("http://other.test/")
    expect(console.dialog).to_contain_text('add "other.test:80" to policies.default.allow')

    console.link("Try this rule")
    expect(page.get_by_label("Allowed sites")).to_have_value("site.test\nother.test:80")
    page.get_by_label("Allowed sites").fill("other.test:80")
    console.press("Preview")
    expect(console.region("What would change")).to_contain_text(
        "2 more would be refused and 1 more allowed"
    )
    assert get(gateway, "site.test") == 200
    console.press("Save and reload")
    expect(page.get_by_text("Saved, and in force.")).to_be_visible()
    assert get(gateway, "site.test") == 403
    expect(console.region("What would change")).to_have_count(0)
    page.get_by_label("URL or host").fill("site.test")
    console.press("Check")
    expect(console.region("Would this be allowed?")).to_contain_text("host not allowed")

    page.set_viewport_size({"width": 375, "height": 700})
    for name in PAGES:
        console.link(name)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, name
        expect(page.locator("main img, main script")).to_have_count(0)
    assert console.complaints == []

    journal = next(gateway.data.glob("audit/*.jsonl"))
    with journal.open("r+b") as file:
        file.seek(journal.read_bytes().index(b"other.test"))
        file.write(b"OTHER")
    console.link("Audit")
    console.press("Verify the log")
    expect(console.dialog).to_contain_text("The log has been altered.")


def test_an_admin_changes_things_and_an_auditor_only_looks(gateway, browser):
    console = Console(browser, gateway).sign_in()
    page = console.page
    console.link("Providers")
    assert ADMIN not in page.evaluate(
        "JSON.stringify([localStorage, sessionStorage, document.cookie])"
    )
    console.press("Set key of brave")
    console.dialog.get_by_label("Key", exact=True).fill(PROVIDER_KEY)
    console.press("Store key")
    expect(console.region("Profiles")).to_contain_text("secret:provider.brave")
    for name in ("Edit search order", "Add brave", "Move brave up", "Save order"):
        console.press(name)
    serving = console.region("search").locator(".serving")
    expect(serving).to_contain_text("brave")
    console.press("brave", "switch")
    expect(serving).to_contain_text("home")
    expect(page.get_by_role("switch", name="brave")).to_be_focused()
    console.press("Search and answers", "switch")
    expect(console.region("search")).to_contain_text("nobody serves this")
    assert tomllib.loads(gateway.config.read_text())["roles"] == {"search": ["brave", "home"]}

    console.link("Keys and wallets")
    console.press("Top up default")
    page.get_by_label("Dollars").fill("12.50")
    console.press("Add")
    expect(console.region("Wallets")).to_contain_text("$12.50")
    console.press("New key")
    page.get_by_label("Client name").fill("reader")
    page.get_by_role("checkbox", name="audit").check()
    console.press("Create key")
    key = page.locator("dialog pre").inner_text()
    console.press("Close")
    expect(page.locator("body")).not_to_contain_text(key)

    reader = Console(browser, gateway).sign_in(key)
    buttons = set()
    for name in PAGES[2:]:
        reader.link(name)
        buttons |= {*reader.page.locator("main :is(button, textarea)").all_inner_texts()}
    assert buttons == {"Check"}
    assert console.complaints == reader.complaints == []

    console.press("Revoke reader")
    console.press("Revoke")
    expect(console.region("Keys")).to_contain_text("revoked")
    reader.link("Overview")
    expect(reader.page.get_by_text("The session has ended.")).to_be_visible()
    expect(reader.sign_in(KEY).page.get_by_role("alert")).to_contain_text("neither the admin scope")
    reader.sign_in(AUDITOR).press("Sign out")
    expect(reader.page.get_by_label("Key", exact=True)).to_be_visible()
    assert reader.page.context.cookies() == []

    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>'")
