"""What the commands print when their input is damaged, out of order, or cut short."""

import contextlib
import sqlite3

import pytest

from tests.rig.providers import FAKES
from tests.rig.services import PROVIDER_KEY


@pytest.mark.parametrize("damage", ["damaged", "[]"])
def test_a_damaged_index_row_is_explained(gateway, damage):
    gateway.allow().run("fetch", "http://a.test/", status=1)
    request_id = gateway.json("audit", "list")[0]["request_id"]
    with contextlib.closing(sqlite3.connect(gateway.data / "egressgate.db")) as index, index:
        index.execute("UPDATE audit_records SET record = ?", [damage])
    for command in (("list", "--json"), ("show", request_id)):
        assert "audit reindex" in gateway.run("audit", *command, status=1).stderr


def test_pages_that_were_paid_for_are_printed_though_a_later_call_fails(gateway, hosts):
    site = hosts.site()
    gateway.allow(site).configure(billing={"enabled": True}).run(
        "wallet", "add", "default", "0.001"
    )
    done = gateway.run("fetch", "--json", *[f"http://{site.authority}/"] * 101, status=1)
    assert len(done.stdout.splitlines()) == 100


def test_fetch_gives_each_url_its_own_page_whatever_order_exa_answers_in(sealed):
    exa = FAKES["exa"](sealed.site())
    one, two, gone = (f"https://site.test/{name}" for name in ("one", "two", "gone"))
    exa.pages |= {one: "The first.", two: "The second."}
    gateway = sealed.gateway.configure(policies={"default": {"allow": ["*"]}})
    gateway.env |= {
        "SEARCH_PROVIDER": "exa",
        "SEARCH_EXA_BASE_URL": exa.url,
        "SEARCH_EXA_API_KEY": PROVIDER_KEY,
    }
    pages = gateway.json("fetch", one, two)
    assert {page["id"]: page["text"] for page in pages} == exa.pages
    assert gateway.run("fetch", gone, status=1).stderr == f"egressgate: {gone}: CRAWL_NOT_FOUND\n"
