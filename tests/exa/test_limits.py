"""The limits of `docs/limits.md` that the API itself enforces."""

import json

import pytest

from tests.exa.conftest import TIDES, article, codes
from tests.rig.servers import reply


def test_one_request_keeps_a_bounded_amount_of_text(world):
    text = f"{TIDES}\n\n" * 25_000
    one, other = world.publish(*[reply(text.encode(), Content_Type="text/plain")] * 2)
    body = world.post("/contents", urls=[one] * 100)
    assert {(len(each["text"]), each["truncated"]) for each in body["results"]} == {(100_000, True)}
    assert codes(body) == [("PARTIAL_RESULTS", "")]
    assert codes(world.post("/contents", urls=[one] * 50, text=False)) == []
    assert codes(world.post("/contents", urls=[one, other] * 50, text=False)) == [
        ("PARTIAL_RESULTS", "")
    ]
    error = world.post("/contents", 400, urls=[one] * 100, subpages=2)
    assert error["tag"] == "SUBPAGES_LIMIT_EXCEEDED"


@pytest.mark.parametrize(
    "field", ['"startPublishedDate": %s', '"outputSchema": {"type": "text", "description": %s}']
)
def test_a_deeply_nested_body_is_refused(world, field):
    body = f'{{"query": "a", {field % ("[" * 1000 + "]" * 1000)}}}'
    answer = world.gateway.http("POST", "/search", body)
    assert (answer.status, b"100 levels" in answer.body) == (400, True)


def test_a_model_may_nest_its_reply_as_deeply_as_a_body_and_no_more(world):
    [url], schema = world.publish(article("Tides", TIDES)), {"type": "array"}
    world.llm.reply = lambda prompt: "[" * 100 + "]" * 100
    assert world.answer(outputSchema=schema)["answer"] == json.loads(world.llm.reply(None))
    world.llm.reply = lambda prompt: "[" * 400 + "]" * 400
    world.answer(outputSchema=schema, status=503)
    world.post("/contents", 503, urls=[url], summary={"schema": schema})
