import openai
import pytest

from gateway.models.openai import OpenAi
from gateway.models.openai_strict import fits_strict_mode
from gateway.models.service import Completion, Prompt
from gateway.providers.faults import Fault
from gateway.settings.services import ProviderSettings
from tests.models.failing import error_of
from tests.rig.models import ERROR_TEXT, bag_of_words, event_stream, json_reply
from tests.rig.services import PROVIDER_KEY

CHAT = "/v1/chat/completions"
PROMPT = Prompt("Be brief.", "Why?", 50)
MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why?"}]
TEXT = {"type": "string"}


def closed(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def delta(text, finish_reason=None):
    return {"choices": [{"delta": {"content": text}, "finish_reason": finish_reason}]}


def whole(finish_reason, **message):
    return json_reply({"choices": [{"message": message, "finish_reason": finish_reason}]})


@pytest.fixture
def kind():
    return "openai"


@pytest.fixture
def sdk(fake):
    with openai.OpenAI(
        api_key=PROVIDER_KEY,
        base_url=fake.endpoint,
        max_retries=0,
        http_client=openai.DefaultHttpxClient(trust_env=False),
        _strict_response_validation=True,
    ) as sdk:
        yield sdk


def test_the_sdk_asks_as_we_do_and_reads_the_fake_as_we_do(model, fake, sdk):
    schema = closed(cause=TEXT)
    described = {"name": "reply", "schema": schema, "strict": True}
    asked = {"model": "m", "messages": MESSAGES, "max_tokens": 50}
    shaped = {"response_format": {"type": "json_schema", "json_schema": described}}

    plain = sdk.chat.completions.create(**asked, **shaped)
    chunks = list(sdk.chat.completions.create(**asked, stream=True))
    embedded = sdk.embeddings.create(model="m", input=["a", "b"], encoding_format="float")
    assert model.write(PROMPT._replace(schema=schema)).text == plain.choices[0].message.content
    model.stream(PROMPT)
    model.similarities("a", ["b"])

    deltas = [choice.delta.content for chunk in chunks for choice in chunk.choices]
    assert model.pieces == [text for text in deltas if text] == ["A ", "fake ", "reply."]
    assert {each.index: each.embedding for each in embedded.data}[1] == bag_of_words("b")
    assert fake.bodies[:3] == fake.bodies[3:]
    lines = [(each.target, each.headers["authorization"]) for each in fake.site.requests]
    assert lines[:3] == lines[3:]


def test_the_sdk_reads_the_fakes_errors(fake, sdk):
    fake.mode = "quota"
    with pytest.raises(openai.RateLimitError) as caught:
        sdk.chat.completions.create(model="m", messages=MESSAGES)
    assert caught.value.code == "insufficient_quota"


@pytest.mark.parametrize(
    ("endpoint", "needed"),
    [(None, True), ("https://api.openai.com/v1/", True), ("http://localhost:11434/v1", False)],
)
def test_only_openai_itself_needs_a_key(endpoint, needed):
    assert OpenAi(ProviderSettings(kind="openai", endpoint=endpoint)).needs_key is needed


def test_with_no_key_none_is_sent(make_model, fake):
    fake.keys = None
    make_model("openai", fake.endpoint, key=None).write(PROMPT)
    assert "authorization" not in fake.site.requests[0].headers


@pytest.mark.parametrize(
    ("endpoint", "setting", "field"),
    [
        (None, None, "max_completion_tokens"),
        ("https://chat.openai.azure.com/openai/v1", None, "max_completion_tokens"),
        (None, "max_tokens", "max_tokens"),
        ("https://llm.test/v1", None, "max_tokens"),
    ],
)
def test_the_limits_name_suits_the_endpoint(endpoint, setting, field):
    settings = ProviderSettings(kind="openai", endpoint=endpoint, max_tokens_field=setting)
    assert OpenAi(settings).max_tokens_field == field


def test_no_more_is_sent_than_is_needed(make_model, fake):
    make_model("openai", fake.endpoint, max_tokens_field="max_completion_tokens").write(PROMPT)
    assert fake.bodies == [{"model": "m", "messages": MESSAGES, "max_completion_tokens": 50}]


@pytest.mark.parametrize(
    ("schema", "fits"),
    [
        (closed(a=TEXT, b={"type": "array", "items": closed(c={"type": ["null"]})}), True),
        (closed(a={"anyOf": [TEXT, {"$ref": "#/$defs/b"}]}) | {"$defs": {"b": closed()}}, True),
        (closed(default=TEXT), True),
        (closed(a=TEXT) | {"required": []}, False),
        (closed(a=TEXT) | {"additionalProperties": True}, False),
        (closed(a={"type": "array", "items": {"type": "object"}}), False),
        (closed(a={"anyOf": [{"type": "object"}]}), False),
        (closed() | {"$defs": {"b": {"type": "object"}}}, False),
        (closed() | {"anyOf": [closed()]}, False),
        (closed(a={"type": "array"}), False),
        (closed(a={"$ref": "#", "description": "more"}), False),
        (closed(a={"oneOf": [TEXT]}), False),
        (closed(a=TEXT | {"default": ""}), False),
        (closed(a={}), False),
        (closed(a=True), False),
        (closed() | {"$defs": []}, False),
        (TEXT, False),
    ],
)
def test_strict_mode_is_asked_for_only_where_it_is_taken(schema, fits):
    assert fits_strict_mode(schema) is fits


@pytest.mark.parametrize(
    ("error", "fault"),
    [
        ({"code": 402}, Fault.QUOTA),
        ({"code": 429}, Fault.RATE_LIMITED),
        ({"code": 502}, Fault.UNAVAILABLE),
        ({"code": 400}, Fault.REJECTED),
        ({"code": 200}, Fault.UNAVAILABLE),
        ({"code": "insufficient_quota"}, Fault.QUOTA),
        ({"code": ERROR_TEXT}, Fault.UNAVAILABLE),
        ({"code": 403, "metadata": {"flagged_input": "..."}}, Fault.REJECTED),
    ],
)
def test_an_error_under_status_200_is_a_failure(model, fake, error, fault):
    failed = {"error": error | {"message": ERROR_TEXT}}
    for page in (json_reply(failed), json_reply({"choices": [failed]})):
        fake.site.pages[CHAT] = page
        assert error_of(model.write, PROMPT).fault is fault
    fake.site.pages[CHAT] = event_stream([delta("So"), failed, b"data: [DONE]\n\n"])
    assert error_of(model.stream, PROMPT._replace(schema=closed())).fault is fault
    assert model.pieces == ["So"]


@pytest.mark.parametrize(
    ("status", "error", "fault"),
    [
        (500, {"code": 500, "message": "input is too large to process"}, Fault.REJECTED),
        (500, ERROR_TEXT, Fault.UNAVAILABLE),
        (403, {"code": 403, "message": ERROR_TEXT}, Fault.BAD_KEY),
        (400, {"code": None, "message": ERROR_TEXT}, Fault.REJECTED),
    ],
)
def test_a_status_is_read_with_its_body(model, fake, status, error, fault):
    fake.site.pages[CHAT] = json_reply({"error": error}, status)
    assert error_of(model.write, PROMPT).fault is fault
    assert len(fake.site.requests) == 1


@pytest.mark.parametrize(
    ("ending", "fault"),
    [
        ([], Fault.UNAVAILABLE),
        ([delta("", "error"), b"data: [DONE]\n\n"], Fault.UNAVAILABLE),
        ([delta("", "content_filter")], Fault.REJECTED),
        ([b"data: {not json\n\n", b"data: [DONE]\n\n"], Fault.MALFORMED),
        ([delta(["text"], "stop")], Fault.MALFORMED),
    ],
)
def test_a_stream_that_ends_badly_is_a_failure(model, fake, ending, fault):
    fake.site.pages[CHAT] = event_stream([delta("So"), *ending])
    assert error_of(model.stream, PROMPT).fault is fault


@pytest.mark.parametrize("ending", [delta(None, "stop"), b"data: [DONE]\n\n"])
def test_either_sign_of_the_end_will_do(model, fake, ending):
    fake.site.pages[CHAT] = event_stream([delta("So"), b"data:\n\n", ending])
    assert model.stream(PROMPT) == Completion("So")


def test_a_server_that_cannot_stream_gives_one_piece(model, fake):
    fake.site.pages[CHAT] = whole("stop", content="All at once.")
    assert model.stream(PROMPT) == Completion("All at once.")
    assert model.pieces == ["All at once."]


def test_null_content_is_a_cut_reply_or_a_failure(model, fake):
    fake.site.pages[CHAT] = whole("length", content=None, reasoning="Let me see")
    assert model.write(PROMPT) == Completion("", cut=True)
    fake.site.pages[CHAT] = whole("stop", content=None)
    assert str(error_of(model.write, PROMPT)) == "request rejected (the model wrote nothing)"
    fake.site.pages[CHAT] = whole("stop", content=None, refusal=ERROR_TEXT)
    assert str(error_of(model.write, PROMPT)) == "request rejected (the model declined)"


def test_a_missing_embedding_is_malformed(model, fake):
    fake.site.pages["/v1/embeddings"] = json_reply({"data": [{"index": 0, "embedding": [1]}] * 2})
    assert error_of(model.similarities, "a", ["b"]).fault is Fault.MALFORMED
