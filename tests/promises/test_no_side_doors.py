"""Ways to a page's contents, other than fetching it, that must obey the same policy."""

import contextlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.conformance.test_conformance import Rebinding
from tests.exa.conftest import FILLER, TIDES, article, urls
from tests.rig.models import FakeOpenAi, json_reply
from tests.rig.sealed import OTHER_PUBLIC, PRIVATE
from tests.rig.servers import redirect, reply
from tests.rig.services import PROVIDER_KEY
from tests.state.conftest import KEYS, page, read


def source(gateway, url, client="agent"):
    call = {"name": "fetch", "arguments": {"url": url, "raw": True}}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    headers = dict.fromkeys(("Accept", "Content-Type"), "application/json")
    answer = gateway.http("POST", "/mcp", body, headers | {"x-api-key": KEYS[client]})
    return json.loads(answer.body)["result"]["content"][0]["text"]


@contextlib.contextmanager
def under_way(world, path, first, later):
    """The agent's fetch of this path waits at the origin for the event that is given."""
    arrived, go_on = threading.Event(), threading.Event()

    def hold(*_):
        world.site.pages[path] = later
        arrived.set()
        go_on.wait(20)
        return first

    world.site.pages[path] = hold
    with ThreadPoolExecutor() as pool:
        pool.submit(read, world.gateway, world.url + path)
        assert arrived.wait(20)
        try:
            yield go_on
        finally:
            go_on.set()


def test_the_source_of_a_stored_page_is_judged_again(world):
    world.site.pages["/source"] = redirect(f"{world.far_url}/source")
    world.far.pages["/source"] = page(TIDES)
    url = f"{world.url}/source"
    read(world.gateway, url)
    assert [TIDES in source(world.gateway, url, who) for who in ("agent", "peer")] == [True, False]


def test_the_source_behind_a_password_is_not_taken_from_the_store(world):
    world.site.pages["/mine"] = lambda asked, _: page(asked.headers.get("authorization", "nobody"))
    read(world.gateway, f"{world.url}/mine")
    assert "Basic YTpi" in source(world.gateway, f"http://a:b@{world.site.authority}/mine")


def test_another_organisation_does_not_join_a_fetch_under_way(world):
    with under_way(world, "/joined", page("ours"), page("theirs")):
        assert read(world.gateway, f"{world.url}/joined", "rival") == ("theirs", "crawled")


def test_who_joins_a_fetch_does_not_hear_how_a_refused_host_answered(world):
    onward = redirect(f"{world.far_url}/missing")
    with under_way(world, "/onward", onward, onward) as go_on:
        world.site.pages["/next"] = lambda *_: go_on.set() or page("next")
        body = world.gateway.contents(f"{world.url}/onward", f"{world.url}/next", key=KEYS["peer"])
    assert body["statuses"][0]["error"]["tag"] == "BLOCKED_DESTINATION"


def test_exas_context_is_judged_though_no_result_has_text(gateway, hosts):
    exa, url = hosts.site(), "https://denied.test/"
    listed = {"id": url, "url": url, "title": "Shut"}
    exa.pages["/search"] = json_reply({"results": [listed], "context": TIDES})
    gateway.env |= {
        "SEARCH_PROVIDER": "exa",
        "SEARCH_EXA_API_KEY": PROVIDER_KEY,
        "SEARCH_EXA_BASE_URL": f"http://{exa.authority}",
    }
    gateway.allow(allow=["*"], deny=["denied.test"]).start()
    body = gateway.post("/search", query="tides", contents={"context": True})
    assert (urls(body), TIDES in str(body)) == ([url], False)


def test_private_words_reach_no_public_model_by_a_moved_name_or_a_snippet(sealed, authority):
    class Moving(Rebinding):
        name = "model.test"

        def __iter__(self):
            yield PRIVATE if self.lookups <= 1 else OTHER_PUBLIC

    model = FakeOpenAi(sealed.site(OTHER_PUBLIC, 443, tls=authority.server_context("model.test")))
    wiki, model.keys, inner = sealed.site(PRIVATE, 80), None, f"http://{PRIVATE}/"
    wiki.pages["/"] = article("Harbour", f"Classified. {FILLER}")
    sealed.http.pages["/"] = article("Harbour", FILLER)
    model.reply = lambda prompt: "harbour"
    gateway = sealed.gateway.configure(
        policies={"default": {"allow": ["*"], "allow_private": [PRIVATE]}},
        providers={"openai": {"endpoint": "https://model.test/v1"}},
        roles={"search": ["stored"]},
        llm={"provider": "openai", "model": "m"},
        embeddings={"provider": "openai", "model": "e"},
    )
    gateway.run("crawl", inner)
    Moving(sealed.names)
    gateway.configure(cache={"enabled": False}).start()
    gateway.http("POST", "/contents", json.dumps({"urls": [inner], "summary": True}))
    assert gateway.journal(host="model.test", reason="too_far")

    assert urls(gateway.post("/findSimilar", url="http://site.test/")) == [inner]
    wiki.pages["/"] = reply(status=500)
    assert gateway.post("/answer", query="harbour", status=400)["tag"] == "FEATURE_DISABLED"
    assert [b"Classified" in request.body for request in model.site.requests] == [False]
