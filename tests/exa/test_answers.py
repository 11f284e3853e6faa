"""`/answer`, `/chat/completions`, `outputSchema` and deep search."""

import json
import threading

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.search.citations import Marks
from tests.exa.conftest import FILLER, TIDES, article, codes, urls
from tests.rig.models import ERROR_TEXT
from tests.rig.wire import KEY

FACTS = {
    "type": "object",
    "properties": {
        "often": {"$ref": "#/$defs/words"},
        "causes": {"type": "array", "items": {"$ref": "#/$defs/words"}},
    },
    "required": ["often"],
    "$defs": {"words": {"type": "string"}},
}
SAID = "Twice a month [1], in\u2028truth [7]. See `a [9]`."
KEPT = SAID.replace(" [7]", "")


def text_of(events):
    return "".join(each["choices"][0]["delta"]["content"] for each in events if "choices" in each)


@pytest.fixture
def sources(world):
    world.llm.reply = lambda prompt: SAID
    return world.publish(article("Tides", TIDES), article("Harbour", FILLER))


def test_an_answer_cites_only_what_the_model_was_given(world, sources):
    body = world.answer(text=True, systemPrompt="Be terse.")
    assert (body["answer"], urls(body, "citations"), body["costDollars"]) == (
        KEPT,
        sources,
        {"total": 0.005},
    )
    assert [each["text"] for each in body["citations"]] == [TIDES, FILLER]
    [prompt] = world.llm.prompts
    assert (prompt.system.endswith("Be terse."), TIDES in prompt.user, TIDES in prompt.system) == (
        True,
        True,
        False,
    )
    records = world.gateway.journal(request_id=body["requestId"], event="decision")
    assert {each["via"] for each in records} == {"provider", "fetch"}


@given(
    st.lists(
        st.sampled_from(
            ["a", " ", "[", "]", "1", "9", "[2]", "[9]", "`", "\n", ",", "[1, 9]", "次"]
        )
    ),
    st.data(),
)
def test_marks_do_not_depend_on_where_a_stream_is_cut(parts, data):
    text, marks = "".join(parts), Marks(2)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)))))
    pieces = [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert "".join(map(marks.feed, pieces)) + marks.feed("", last=True) == Marks(2).feed(
        text, last=True
    )


def test_marks_are_told_from_other_brackets():
    marks = Marks(2)
    assert (
        marks.feed("两次[9]。次[2] so [1, 9] row[9] = [0] or [100]", last=True)
        == "两次。次[2] so [1] row[9] = [0] or [100]"
    )
    assert list(marks.cited) == [2, 1]


@pytest.mark.parametrize(
    ("model", "tier"), [("exa-fast", "quick"), ("exa", "usual"), ("exa-pro", "deep")]
)
def test_each_model_has_its_tier(world, sources, model, tier):
    world.answer(model=model)
    assert [prompt.model for prompt in world.llm.prompts] == [tier]


def test_long_sources_are_cut_to_what_bears_on_the_question(world):
    world.publish(*[article("Long", *[FILLER] * 500, TIDES)] * 8)
    world.answer()
    [prompt] = world.llm.prompts
    assert (prompt.user.count(TIDES), len(prompt.user) < 13_000) == (8, True)


def test_a_streamed_answer_comes_in_pieces_then_its_citations(world, sources):
    *pieces, cited, closing = world.gateway.events("/answer", query="When?")
    assert (text_of(pieces), len(pieces) > 3) == (KEPT, True)
    assert (urls(cited, "citations"), closing["costDollars"]) == (sources, {"total": 0.005})


def test_a_failure_is_an_http_error_before_the_first_word_and_breaks_the_stream_after(
    world, sources
):
    world.llm.mode = "malformed"
    error = world.answer(stream=True, status=503)
    assert (error["tag"], ERROR_TEXT in error["error"]) == ("UPSTREAM_ERROR", False)
    world.llm.mode = "breaks_mid_stream"
    *pieces, failure, end = world.gateway.events("/answer", query="When?")
    assert (text_of(pieces).startswith("Twice"), failure["tag"], end) == (True, "ERROR", "broken")
    [record] = world.gateway.journal(request_id=failure["payload"]["requestId"], event="request")
    assert (record["status"], "cost" in record) == (503, False)


def test_with_nothing_found_no_answer_is_made_up(world):
    assert (world.answer(status=422)["tag"], world.llm.prompts) == (
        "UNABLE_TO_GENERATE_RESPONSE",
        [],
    )


def test_a_structured_answer_is_a_value_and_the_model_sees_no_reference(world, sources):
    world.llm.reply = lambda prompt: '{"often": "twice a month"}'
    assert world.answer(outputSchema=FACTS)["answer"] == {"often": "twice a month"}
    assert world.llm.prompts[0].schema["properties"]["often"] == {"type": "string"}
    streamed = world.gateway.events("/answer", query="When?", outputSchema=FACTS)
    assert json.loads(text_of(streamed)) == {"often": "twice a month"}
    world.llm.reply = lambda prompt: '{"often": 2}'
    world.answer(outputSchema=FACTS, status=503)


def test_a_model_that_refuses_a_schema_is_shown_it_once_in_words(world, sources):
    world.llm.reply = lambda prompt: "[2]"
    assert world.answer(outputSchema={"type": "array"})["answer"] == [2]
    [prompt] = world.llm.prompts
    assert (prompt.schema, prompt.system.count('{"type":"array"}')) == (None, 1)


def test_a_schema_that_cannot_be_used_safely_is_refused(world):
    remote = f"http://{world.canary.authority}/schema.json"
    doubling = {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(30)} | {
        "30": {}
    }
    for schema in (
        {"$ref": remote},
        {"properties": {"a": {"$dynamicRef": remote}}},
        {"$ref": "file:///etc/passwd"},
        {"$ref": "#/nowhere"},
        {"items": {"$ref": "#"}},
        {"$defs": doubling, "$ref": "#/$defs/0"},
        {"type": "thing"},
        {"allOf": [{"pattern": "a"}] * 21},
        {"pattern": r"\p{L}{150}"},
        {"pattern": "(a+)+\\1"},
    ):
        assert world.answer(outputSchema=schema, status=400)["tag"] == "INVALID_JSON_SCHEMA", schema
    assert world.engine.calls == []


def test_a_search_grounds_each_field_in_the_pages_that_hold_it(world, sources):
    content = {"often": "twice a month", "causes": ["records of vessels", "gremlins"]}
    world.llm.reply = lambda prompt: json.dumps(content)
    output = world.search(outputSchema=FACTS)["output"]
    assert output["content"] == content
    assert [
        (each["field"], urls(each, "citations"), each["confidence"]) for each in output["grounding"]
    ] == [
        ("often", sources[:1], "high"),
        ("causes[0]", sources[1:], "medium"),
        ("causes[1]", [], "low"),
    ]


def test_a_search_streams_only_with_an_output_schema(world, sources):
    assert urls(world.search(stream=True)) == sources
    events = world.gateway.events("/search", query="When?", outputSchema={"type": "text"})
    *pieces, grounding, results, done, end = events
    assert (text_of(pieces), done["output"]["content"], end) == (KEPT, KEPT, "[DONE]")
    assert urls(grounding["grounding"][0], "citations") == sources[:1]
    assert urls(grounding, "citations") == urls(results) == sources


def test_openais_sdk_gets_answers(world, sources):
    with openai.OpenAI(base_url=world.gateway.urls["api"], api_key=KEY, max_retries=0) as client:
        messages = [
            {"role": "system", "content": "Be terse."},
            {"role": "user", "content": [{"type": "text", "text": "When?"}]},
        ]
        message = client.chat.completions.create(model="exa", messages=messages).choices[0].message
        assert (message.content, [each["url"] for each in message.citations]) == (KEPT, sources)
        chunks = list(client.chat.completions.create(model="exa", messages=messages, stream=True))
        assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == KEPT
        assert (chunks[-1].choices[0].finish_reason, len(chunks[-1].citations)) == ("stop", 2)
        with pytest.raises(openai.BadRequestError, match="exa-pro"):
            client.chat.completions.create(model="gpt", messages=messages)
    assert world.llm.prompts[0].system.endswith("Be terse.")


def asked_of(world):
    return list(dict.fromkeys(call.fields["q"] for call in world.engine.calls))


def test_deep_search_goes_round_within_its_caps_and_pages_choose_no_url(world):
    world.publish(*[article("Tides", TIDES)] * 12)
    lure, numbers = f"http://{world.canary.authority}/", iter(range(100))
    world.llm.reply = lambda prompt: json.dumps(
        {"queries": [f"angle {next(numbers)} site:evil.example", lure]}
    )
    body = world.search(type="deep", numResults=2)
    assert sorted(asked_of(world)) == ["angle 0", "angle 1", "angle 2", "tides"]
    assert (len(body["results"]), len(world.site.requests), body["costDollars"]["total"]) == (
        2,
        6,
        0.012,
    )
    assert {prompt.model for prompt in world.llm.prompts} == {"quick"}
    assert not any(TIDES in prompt.user for prompt in world.llm.prompts)  # these pages are private


def test_deep_search_stops_when_nothing_is_missing_and_fuses_by_agreement(fresh):
    one, both, other = fresh.publish(*[article("Tides", TIDES)] * 3)
    hits, serve = list(fresh.engine.hits), fresh.engine.site.pages["*"]

    def by_query(request, sock):
        with lock:
            fresh.engine.hits = hits[1:][::-1] if "moon" in request.target else hits[:2]
            return serve(request, sock)

    lock, fresh.engine.site.pages["*"] = threading.Lock(), by_query
    fresh.llm.reply = lambda prompt: '{"queries": []}'
    fresh.gateway.start()
    assert urls(fresh.search(type="deep", additionalQueries=["moon"])) == [both, one, other]
    assert len(fresh.llm.prompts) == 1
    assert codes(fresh.search(type="deep-lite", additionalQueries=["moon"], numResults=50)) == [
        ("PARTIAL_RESULTS", "/numResults")
    ]
    assert len(fresh.llm.prompts) == 1


@pytest.mark.parametrize(
    "rewrite", ['{"queries": ["' + "moon " * 3000, "Not JSON."], ids=["cut", "prose"]
)
def test_deep_search_goes_on_without_rewrites_unless_the_model_is_down(world, sources, rewrite):
    world.llm.reply = lambda prompt: rewrite
    body = world.search(type="deep-lite")
    assert (urls(body), asked_of(world), codes(body)) == (
        sources,
        ["tides"],
        [("PARTIAL_RESULTS", "/type")],
    )
    world.llm.mode = "malformed"
    world.search(type="deep-lite", status=503)


def test_a_research_answer_plans_with_the_fast_model_and_writes_with_the_strong(world, sources):
    world.llm.reply = lambda prompt: '{"queries": ["moon"]}' if prompt.schema else SAID
    body = world.answer(model="exa-research")
    assert (body["answer"], urls(body, "citations")) == (KEPT, sources)
    assert [prompt.model for prompt in world.llm.prompts] == ["quick", "quick", "deep"]
