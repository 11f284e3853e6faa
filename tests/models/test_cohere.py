import pytest

from gateway import __version__
from gateway.models.service import Completion, Prompt
from gateway.providers.faults import Fault
from tests.models.failing import error_of
from tests.rig.models import ERROR_TEXT, FakeCohere, event_stream, json_reply
from tests.rig.services import PROVIDER_KEY

PROMPT = Prompt("", "Why?", 50)


def delta(text):
    return {"type": "content-delta", "delta": {"message": {"content": {"text": text}}}}


def end(finish_reason, **more):
    return {"type": "message-end", "delta": {"finish_reason": finish_reason, **more}}


@pytest.fixture
def kind():
    return "cohere"


def test_the_sdk_is_steered_by_the_link_alone(make_model, lab, hosts, monkeypatch):
    canary = hosts.canary()
    for variable in ("CO_API_URL", "HTTPS_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(variable, f"http://{canary.authority}")
    monkeypatch.setenv("CO_API_KEY", "another key")
    fake = FakeCohere(lab.site("llm.test", 443, tls=True))
    make_model("cohere", "https://llm.test").write(PROMPT)
    [request] = fake.site.requests
    assert request.headers["authorization"] == f"Bearer {PROVIDER_KEY}"
    assert request.headers["user-agent"] == f"egressgate/{__version__}"
    assert not [name for name in request.headers if name.startswith("x-")]
    assert fake.bodies[0]["messages"] == [{"role": "user", "content": "Why?"}]
    assert canary.connections == 0


def test_a_query_and_passages_are_embedded_as_what_they_are(model, fake):
    model.similarities("tides", ["moon"])
    common = {"model": "m", "embedding_types": ["float"], "truncate": "END"}
    assert fake.bodies == [
        common | {"input_type": "search_query", "texts": ["tides"]},
        common | {"input_type": "search_document", "texts": ["moon"]},
    ]


def test_relevances_come_in_the_passages_order(model, fake):
    fake.relevance = lambda query, text: int(text) / 2000
    passages = [str(number) for number in range(1200)]
    scores = model.call("relevances", "q", [*passages, " ", "7"])
    assert scores == [number / 2000 for number in [*range(1200), 0, 7]]


@pytest.mark.parametrize(
    "reply",
    [
        {"results": [{"index": 0, "relevance_score": 0.5}]},
        {"results": [{"index": index, "relevance_score": ERROR_TEXT} for index in (0, 1)]},
        {"results": None},
        [],
    ],
)
def test_a_ranking_with_a_gap_is_malformed(model, fake, reply):
    fake.site.pages["/v2/rerank"] = json_reply(reply)
    assert error_of(model.call, "relevances", "q", ["a", "b"]).fault is Fault.MALFORMED


def test_too_many_vectors_are_malformed(model, fake):
    fake.site.pages["/v2/embed"] = json_reply({"embeddings": {"float": [[1], [1]]}})
    assert error_of(model.similarities, "q", ["a", "b"]).fault is Fault.MALFORMED


def test_status_498_is_a_bad_key(model, fake):
    fake.site.pages["/v2/chat"] = json_reply({"message": ERROR_TEXT}, 498)
    assert error_of(model.write, PROMPT).fault is Fault.BAD_KEY


def test_an_error_under_status_200_is_a_failure(model, fake):
    message = {"role": "assistant", "content": [{"type": "text", "text": "So"}]}
    fake.site.pages["/v2/chat"] = json_reply({"message": message, "finish_reason": "ERROR"})
    assert error_of(model.write, PROMPT).fault is Fault.UNAVAILABLE


@pytest.mark.parametrize(
    ("ending", "fault"),
    [
        ([], Fault.UNAVAILABLE),
        ([b"data: [DONE]\n\n"], Fault.UNAVAILABLE),
        ([end("ERROR")], Fault.UNAVAILABLE),
        ([end(None, error=ERROR_TEXT)], Fault.UNAVAILABLE),
        ([end("TIMEOUT")], Fault.TIMEOUT),
        ([delta([ERROR_TEXT]), end("COMPLETE")], Fault.MALFORMED),
        ([f"data: {ERROR_TEXT}\n\n".encode(), end("COMPLETE")], Fault.MALFORMED),
    ],
)
def test_a_stream_that_ends_badly_is_a_failure(model, fake, caplog, ending, fault):
    fake.site.pages["/v2/chat"] = event_stream([delta("So"), *ending])
    assert error_of(model.stream, PROMPT).fault is fault
    assert model.pieces == ["So"]
    assert ERROR_TEXT not in caplog.text


def test_an_event_of_a_new_kind_is_passed_over(model, fake, caplog):
    novelty = {"type": "novelty", "text": ERROR_TEXT}
    fake.site.pages["/v2/chat"] = event_stream([novelty, delta("So"), end("COMPLETE")])
    assert model.stream(PROMPT) == Completion("So")
    assert ERROR_TEXT not in caplog.text
