"""The console's JSON as a script calls it, and its pages in a Chromium that has no way out."""

import json
import shlex
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

ADMIN, AUDITOR = "admin-key-0123456789abcdef", "audit-key-0123456789abcdef"
SHELL = "chromium-headless-shell"


def with_operators(gateway):
    gateway.env |= {"ADMIN_KEY": ADMIN, "AUDIT_KEY": AUDITOR}
    return gateway.configure(
        clients={
            "ops": {"key": "env:ADMIN_KEY", "scopes": ["admin"]},
            "auditor": {"key": "env:AUDIT_KEY", "scopes": ["audit"]},
        }
    )


def admin(gateway, method, path, body=None, *, status=200, key=ADMIN):
    headers = {"Host": "localhost", "Authorization": f"Bearer {key}"}
    answer = gateway.http(method, f"/admin/{path}", body and json.dumps(body), headers, "admin")
    assert answer.status == status, answer.body
    return json.loads(answer.body)


class Console:
    """A page, and all that the browser complained of."""

    def __init__(self, browser, gateway, **options):
        self.url, self.complaints = gateway.urls["admin"], []
        self.page = page = browser.new_context(**options).new_page()
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.on("console", lambda message: self.complaints.append(message.text))
        page.on("dialog", lambda dialog: self.complaints.append(dialog.message) or dialog.dismiss())

    def sign_in(self, key=ADMIN):
        self.page.goto(self.url)
        self.page.get_by_label("Key").fill(key)
        self.page.keyboard.press("Enter")
        return self

    def link(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()
        self.settle()

    def press(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).first.click()

    def settle(self):
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        expect(self.page.locator("[aria-busy]")).to_have_count(0)

    def region(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    @property
    def dialog(self):
        return self.page.get_by_role("dialog").last


@pytest.fixture
def browser(sealed, tmp_path):
    """Chromium calls home by itself, so it is started inside, and driven through a pipe."""
    if not shutil.which(SHELL):
        pytest.skip(f"not installed: {SHELL}")
    launcher = tmp_path / "sealed-chromium"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join([*sealed.gateway.prefix, SHELL])} "$@"\n')
    launcher.chmod(0o700)
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=launcher)
