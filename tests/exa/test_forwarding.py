"""`SEARCH_PROVIDER=exa`."""

import json

import pytest

from tests.exa.conftest import urls
from tests.rig.models import event_stream, json_reply
from tests.rig.sealed import OTHER_PUBLIC, PRIVATE
from tests.rig.services import PROVIDER_KEY

OPEN = {
    "id": "https://site.test/",
    "url": "https://site.test/",
    "title": "Open",
    "text": "open text",
}
SHUT = {
    "id": "https://denied.test/",
    "url": "https://denied.test/",
    "title": "Shut",
    "text": "SHUT",
}
THEIRS = {"requestId": "theirs", "costDollars": {"total": 9}}


@pytest.fixture
def exa(sealed):
    site = sealed.site()
    sealed.names.zone |= {"wiki.test": [PRIVATE], "by-address.test": [OTHER_PUBLIC]}
    site.gateway = gateway = sealed.gateway
    gateway.env |= {
        "SEARCH_PROVIDER": "exa",
        "SEARCH_EXA_API_KEY": PROVIDER_KEY,
        "SEARCH_EXA_BASE_URL": f"http://{site.authority}",
    }
    policy = {"allow": ["*"], "deny": ["denied.test", OTHER_PUBLIC], "allow_private": ["wiki.test"]}
    gateway.configure(policies={"default": policy}, billing={"enabled": True}).run(
        "wallet", "add", "default", "1"
    )
    gateway.start()
    return site


def sent(exa):
    return json.loads(exa.requests[-1].body)


def test_a_search_goes_as_it_came_and_returns_under_our_id_price_and_policy(exa):
    hidden = SHUT | {"highlights": ["SHUT"], "extras": {"links": ["SHUT"]}, "newField": "SHUT"}
    by_address = SHUT | {"url": "https://by-address.test/"}
    results = [OPEN | {"entities": [], "subpages": [SHUT]}, hidden, by_address]
    exa.pages["/search"] = json_reply(
        THEIRS | {"results": results, "context": "open text SHUT" * 20}
    )
    asked = {"query": "tides", "compliance": "hipaa", "flags": ["x"], "contents": {"text": True}}
    headers = {"x-api-key": exa.gateway.env["AGENT_KEY"], "Exa-Beta": "a,b"}
    answer = exa.gateway.http("POST", "/search", json.dumps(asked), headers)
    body, [request] = json.loads(answer.body), exa.requests
    assert (sent(exa), request.headers["x-api-key"], request.headers["exa-beta"]) == (
        asked,
        PROVIDER_KEY,
        "a,b",
    )
    assert (b"SHUT" in answer.body, urls(body)) == (False, [each["url"] for each in results])
    assert (body["results"][0]["entities"], body["results"][1]["text"]) == ([], "")
    assert (body["requestId"], body["costDollars"]["total"]) == (
        answer.headers["x-request-id"],
        0.008,
    )
    assert exa.gateway.json("wallet", "show", "default")[0]["balance"] == 0.992


def test_urls_are_judged_before_exa_hears_of_them(exa):
    moved = SHUT | {"id": "https://site.test/moved"}
    statuses = [{"id": each, "status": "success"} for each in ("site.test", moved["id"])]
    exa.pages["/contents"] = json_reply(THEIRS | {"results": [OPEN, moved], "statuses": statuses})
    asked = [
        "site.test",
        SHUT["url"],
        "http://wiki.test/",
        moved["id"],
        "https://site.test\\@denied.test/",
    ]
    body = exa.gateway.contents(*asked)
    assert sent(exa) == {"urls": ["site.test", moved["id"], "https://site.test/@denied.test/"]}
    assert body["results"] == [OPEN]
    assert [(each["id"], each["status"]) for each in body["statuses"]] == list(
        zip(asked, ["success", *["error"] * 4], strict=True)
    )
    assert exa.gateway.contents(SHUT["url"])["results"] == []
    exa.gateway.post("/findSimilar", url=SHUT["url"], status=403)
    assert len(exa.requests) == 1


def test_streams_are_passed_on_with_the_same_care(exa):
    words = [
        {"choices": [{"index": 0, "delta": {"content": word}}]} for word in ("Twice ", "a month")
    ]
    exa.pages["/answer"] = event_stream(
        [*words, {"citations": [OPEN, SHUT]}, THEIRS, b"data: [DONE]\n\n"]
    )
    *pieces, cited, closing, end = exa.gateway.events("/answer", query="When?", text=True)
    assert (pieces, end, [each["text"] for each in cited["citations"]]) == (
        words,
        "[DONE]",
        ["open text", ""],
    )
    assert (closing["costDollars"], len(closing["requestId"])) == ({"total": 0.005}, 32)
    exa.pages["/answer"] = event_stream(words, breaks=True)
    assert exa.gateway.events("/answer", query="When?")[-1] == "broken"
    assert exa.gateway.json("wallet", "show", "default")[0]["balance"] == 0.995


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ((400, "INVALID_JSON_SCHEMA"), (400, "INVALID_JSON_SCHEMA")),
        ((401, "INVALID_API_KEY"), (503, "UPSTREAM_ERROR")),
    ],
)
def test_exas_errors_keep_their_tag_only_when_the_caller_is_at_fault(exa, theirs, ours):
    exa.pages["/search"] = json_reply({"error": "their words", "tag": theirs[1]}, theirs[0])
    error = exa.gateway.post("/search", query="a", status=ours[0])
    assert (error["tag"], "their words" in error["error"]) == (ours[1], False)


def test_what_exa_wrote_from_a_refused_page_is_withheld(exa):
    listed = {name: SHUT[name] for name in ("id", "url", "title")}
    output = {"content": "SHUT", "grounding": []}
    exa.pages["/search"] = json_reply(THEIRS | {"results": [listed], "output": output})
    assert "output" not in exa.gateway.post("/search", query="a", outputSchema={"type": "text"})
    word = {"type": "text-delta", "delta": "SHUT", "choices": [{"delta": {"content": "SHUT"}}]}
    for result, shown in ((listed, False), (OPEN, True)):
        exa.pages["/search"] = event_stream(
            [
                word,
                {"type": "results", "results": [result]},
                THEIRS | {"type": "done", "output": output},
            ]
        )
        events = exa.gateway.events("/search", query="a", outputSchema={"type": "text"})
        assert (events[-1]["type"], "SHUT" in json.dumps(events)) == ("done", shown)


def test_half_a_reply_is_no_success(exa):
    exa.pages["/answer"] = event_stream([{"choices": [{"delta": {"content": "Twice"}}]}])
    assert exa.gateway.events("/answer", query="When?")[-1] == "broken"
    exa.pages["/search"] = json_reply({"results": None})
    exa.gateway.post("/search", query="a", status=503)
    deep = json.loads("[" * 300 + "]" * 300)
    exa.gateway.post("/search", query="a", metadata=deep, status=400)
    assert exa.gateway.json("wallet", "show", "default")[0]["balance"] == 1


def test_contents_of_the_wrong_shape_are_exas_failure_and_free(exa):
    for page in (
        json_reply({"answer": "No results."}),
        json_reply({"results": [OPEN, "odd"]}),
        json_reply({"results": [OPEN], "statuses": [{"id": []}]}),
        event_stream([{"results": [OPEN]}, THEIRS]),
    ):
        exa.pages["/contents"] = page
        exa.gateway.contents(OPEN["url"], status=503)
    assert exa.gateway.json("wallet", "show", "default")[0]["balance"] == 1
