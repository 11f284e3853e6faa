"""Every route that needs an LLM, against a real llama-server. It checks the wire, not quality.

LLAMA_SERVER=... LLAMA_MODEL=... pytest tests/optional/llama_api.py
"""

import contextlib
import json

import openai
import pytest

from tests.exa.conftest import TIDES, World, article, codes, urls
from tests.rig.gateway import Gateway
from tests.rig.llama import llama_server
from tests.rig.servers import Hosts
from tests.rig.wire import KEY

MAX_TOKENS = 64
QUESTION = "When do spring tides come?"
NEAPS = "Neap tides are the weakest, and come when the moon is at its first or last quarter."
# Closed, so that even a tiny model ends within llm.max_tokens.
SCHEMA = {
    "type": "object",
    "properties": {"cause": {"type": "string", "enum": ["moon", "sun"]}},
    "required": ["cause"],
    "additionalProperties": False,
}
VALID = ({"cause": "moon"}, {"cause": "sun"})


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with (
        llama_server("--temp", "0") as endpoint,
        contextlib.closing(Hosts()) as hosts,
        contextlib.closing(Gateway(tmp_path_factory.mktemp("llama"), hosts.dns())) as gateway,
    ):
        world = World(hosts, gateway)
        world.pages = world.publish(article("Spring tides", TIDES), article("Neap tides", NEAPS))
        gateway.configure(
            providers={"model": {"kind": "openai", "endpoint": endpoint}},
            llm={"max_tokens": MAX_TOKENS, "send_private_pages": True},
        ).start()
        yield world


@pytest.fixture
def chat(world):
    with openai.OpenAI(base_url=world.gateway.urls["api"], api_key=KEY, max_retries=0) as client:
        messages = [{"role": "user", "content": QUESTION}]
        yield lambda **more: client.chat.completions.create(model="exa", messages=messages, **more)


def pieces_of(events):
    assert "broken" not in events
    return [each["choices"][0]["delta"]["content"] for each in events if "choices" in each]


def test_a_summary(world):
    [result] = world.post("/contents", urls=world.pages[:1], summary=True)["results"]
    assert "tide" in result["summary"].lower()


def test_a_summary_with_a_schema(world):
    [result] = world.post("/contents", urls=world.pages[:1], summary={"schema": SCHEMA})["results"]
    assert json.loads(result["summary"]) in VALID


def test_an_answer(world):
    body = world.answer(QUESTION)
    assert "tide" in body["answer"].lower()
    assert urls(body, "citations") == world.pages


def test_a_streamed_answer(world):
    events = world.gateway.events("/answer", query=QUESTION)
    assert len(pieces := pieces_of(events)) > 1
    assert "tide" in "".join(pieces).lower()
    assert urls(events[-2], "citations") == world.pages


def test_an_answer_with_a_schema(world):
    assert world.answer(QUESTION, outputSchema=SCHEMA)["answer"] in VALID


def test_a_search_with_a_schema(world):
    output = world.search(QUESTION, outputSchema=SCHEMA)["output"]
    assert output["content"] in VALID
    [ground] = output["grounding"]
    assert (ground["field"], ground["confidence"]) == ("cause", "high")
    assert world.pages[0] in urls(ground, "citations")


def test_a_streamed_search(world):
    events = world.gateway.events("/search", query=QUESTION, outputSchema={"type": "text"})
    assert len(pieces := pieces_of(events)) > 1
    assert events[-1] == "[DONE]"
    assert events[-2]["output"]["content"].strip() == "".join(pieces).strip()


@pytest.fixture
def room_for_three_queries(world):
    world.gateway.configure(llm={"max_tokens": 256}).reload()
    yield
    world.gateway.configure(llm={"max_tokens": MAX_TOKENS}).reload()


@pytest.mark.usefixtures("room_for_three_queries")
def test_deep_lite_searches_for_the_models_rewrites(world):
    world.engine.calls.clear()
    body = world.search(QUESTION, type="deep-lite")
    assert urls(body) == world.pages
    assert {call.fields["q"] for call in world.engine.calls} > {QUESTION}


def test_similar_pages_are_found_from_the_models_description(world):
    body = world.post("/findSimilar", url=world.pages[0])
    assert urls(body) == world.pages[1:]
    # Key terms, which serve when there is no description, would all be on the page.
    assert any(word not in TIDES.lower() for word in world.engine.asked["q"].lower().split())
    assert ("APPROXIMATED_FIELD", "/url") not in codes(body)


def test_a_chat_completion(world, chat):
    message = chat().choices[0].message
    assert "tide" in message.content.lower()
    assert [each["url"] for each in message.citations] == world.pages


def test_a_streamed_chat_completion(world, chat):
    *written, last = (chunk.choices[0] for chunk in chat(stream=True))
    assert len(written) > 1
    assert "tide" in "".join(each.delta.content for each in written).lower()
    assert last.finish_reason in ("stop", "length")
    assert [each["url"] for each in last.delta.citations] == world.pages
