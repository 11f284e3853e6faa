"""The OpenAI-compatible adapter against a real llama-server. It checks the wire, not quality.

LLAMA_SERVER=... LLAMA_MODEL=... pytest tests/optional/llama_adapter.py
"""

import json

import pytest

from gateway.models.service import Prompt
from gateway.providers.faults import Fault
from tests.models.conftest import Model
from tests.models.failing import error_of
from tests.rig.llama import llama_server

PROMPT = Prompt("Answer in one sentence.", "What is the capital of France?", 40)


@pytest.fixture(scope="module")
def endpoint():
    with llama_server("--temp", "0", "--embeddings", "--pooling", "mean") as endpoint:
        yield endpoint


@pytest.fixture
def model(lab, tmp_path, endpoint):
    return Model(lab, tmp_path, "openai", endpoint, key=None, timeout_seconds=55)


def test_a_plain_reply(model):
    assert "Paris" in model.write(PROMPT).text


def test_a_stream(model):
    completion = model.stream(PROMPT)
    assert "Paris" in completion.text
    assert len(model.pieces) > 1
    assert "".join(model.pieces) == completion.text


@pytest.mark.parametrize("way", ["write", "stream"])
def test_the_limit_is_obeyed(model, way):
    assert getattr(model, way)(PROMPT._replace(max_tokens=2)).cut


@pytest.mark.parametrize("way", ["write", "stream"])
@pytest.mark.parametrize("strictness", [{}, {"additionalProperties": False}])
def test_a_schema_is_enforced(model, way, strictness):
    city = {"type": "string", "enum": ["Paris", "Rome"]}
    schema = {"type": "object", "properties": {"city": city}, "required": ["city"], **strictness}
    completion = getattr(model, way)(PROMPT._replace(schema=schema))
    assert json.loads(completion.text) in ({"city": "Paris"}, {"city": "Rome"})


@pytest.mark.parametrize("way", ["write", "stream"])
def test_a_prompt_longer_than_the_context_is_not_the_servers_fault(model, way):
    too_long = PROMPT._replace(user="tides " * 9000)
    assert error_of(getattr(model, way), too_long).fault is Fault.REJECTED


def test_embeddings(model):
    other, same = model.similarities("a young dog", ["income tax", "a young dog"])
    assert other < same == pytest.approx(1, abs=0.001)


def test_a_text_too_long_to_embed_is_not_the_servers_fault(model):
    assert error_of(model.similarities, "tides", ["潮汐" * 700]).fault is Fault.REJECTED
