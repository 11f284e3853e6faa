import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.rig.waiting import eventually
from tests.state.conftest import KEYS, at_once, page, statuses, with_clients


def standing(gateway, org="default"):
    [wallet] = gateway.json("wallet", "show", org)
    return wallet["balance"], wallet["reserved"]


def test_with_billing_off_a_cost_is_reported_and_nothing_is_charged(gateway, site):
    gateway.env["SEARCH_PRICE_CONTENT_PAGE"] = "0.1"
    gateway.allow(site).run("wallet", "add", "default", "1")
    body = gateway.start().contents(*(f"{site.url}/?{number}" for number in range(3)))
    assert body["costDollars"] == {"total": 0.3, "contents": {"text": 0.3}}
    assert standing(gateway) == (1, 0)


def test_only_what_was_delivered_is_charged_and_to_its_own_organisation(stored, site):
    gateway = with_clients(stored).allow(site).configure(billing={"enabled": True}).start()
    refusal = gateway.contents(site.url, status=402)
    assert (refusal["tag"], site.requests) == ("NO_MORE_CREDITS", [])
    assert "egressgate wallet add default" in refusal["error"]

    assert gateway.json("wallet", "add", "default", "0.003")[0]["balance"] == 0.003
    gateway.contents(site.url, key=KEYS["rival"], text=False, status=402)
    gateway.contents(*(f"{site.url}/?{number}" for number in range(4)), status=402)
    gateway.contents(site.url, summary={}, status=400)
    body = gateway.contents(site.url, f"{site.url}/missing", "file:///", site.url)
    assert body["costDollars"]["total"] == 0.001
    assert gateway.journal(request_id=body["requestId"], event="request")[0]["cost"] == 0.001
    gateway.run("fetch", site.url)
    assert standing(gateway) == (0.001, 0)
    entries = gateway.json("wallet", "ledger", "default")
    assert [(each["amount"], each["client"]) for each in entries] == [
        (0.003, None),
        (-0.001, "agent"),
        (-0.001, "local"),
    ]
    assert entries[1]["request_id"] == body["requestId"]
    assert gateway.journal(action="wallet_added")[0]["amount"] == 0.003


def test_amounts_are_exact_and_a_correction_cannot_overdraw(stored):
    for amount in ("0.1", "$0.2", "0.000000001", "-0.000000001"):
        shown = stored.run("wallet", "add", "acme", amount).stdout
    assert (shown.split()[-2], standing(stored, "acme")) == ("$0.30", (0.3, 0))
    assert "only $0.30" in stored.run("wallet", "add", "acme", "-1", status=1).stderr


@pytest.mark.parametrize("amount", ["ten", "NaN", "1e9999999", "0.0000000001", "1,50"])
def test_a_bad_amount_is_named(gateway, amount):
    assert "DOLLARS" in gateway.run("wallet", "add", "acme", amount, status=2).stderr


def test_a_reservation_lasts_as_long_as_its_work_and_lapses_after_a_crash(stored, site):
    site.pages["/stuck"] = lambda *_: time.sleep(30)
    gateway = stored.allow(site).configure(billing={"enabled": True, "reservation_seconds": 3})
    gateway.run("wallet", "add", "default", "0.001")
    gateway.start()
    with ThreadPoolExecutor() as pool:
        pool.submit(gateway.contents, f"{site.url}/stuck")
        eventually(lambda: site.requests)
        time.sleep(3.5)
        gateway.contents(site.url, status=402)
        gateway.stop(signal.SIGKILL)
    eventually(lambda: standing(gateway) == (0.001, 0))
    assert gateway.start().contents(site.url)["results"]


def test_a_caller_that_leaves_pays_nothing(gateway, site):
    site.pages["/stuck"] = lambda *_: time.sleep(30)
    gateway.allow(site).configure(billing={"enabled": True}).run("wallet", "add", "default", "1")
    body = f'{{"urls": ["{site.url}/stuck"]}}'
    wire = gateway.start().wire("api")
    fields = f"Host: a\r\nx-api-key: {KEYS['agent']}\r\nContent-Length: {len(body)}"
    wire.send(f"POST /contents HTTP/1.1\r\n{fields}\r\n\r\n{body}".encode())
    eventually(lambda: site.requests)
    assert standing(gateway) == (1, 0.001)
    wire.close()
    eventually(lambda: standing(gateway) == (1, 0))


def test_workers_on_one_sqlite_file_never_overspend(gateway, site):
    site.pages["*"] = page("paid for")
    gateway.allow(site).configure(billing={"enabled": True}, server={"workers": 2})
    gateway.run("wallet", "add", "default", "0.1")
    gateway.start()
    answers = at_once([(gateway, {"urls": [f"{site.url}/{number}"]}) for number in range(500)])
    assert (statuses(answers), standing(gateway)) == ({200: 100, 402: 400}, (0, 0))
