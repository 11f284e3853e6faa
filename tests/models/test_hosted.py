"""What holds for every hosted model, whatever its wire format."""

import asyncio
import gc
import sys
import threading

import pytest

from gateway.models.service import Completion, Prompt
from gateway.providers.faults import Fault
from tests.models.failing import error_of
from tests.rig.models import SeenPrompt
from tests.rig.servers import redirect
from tests.rig.waiting import eventually

PROMPT = Prompt("Be brief.", "Why are there tides?", 100)
SCHEMA = {"type": "object", "properties": {"cause": {"enum": ["moon", None], "default": None}}}
CALLS = {
    "write": lambda model: model.write(PROMPT),
    "stream": lambda model: model.stream(PROMPT),
    "embed": lambda model: model.similarities("tides", ["moon"]),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
both_ways = pytest.mark.parametrize("way", ["write", "stream"])


def hold_streams(fake, marker):
    """Streams stop after the event that holds the marker, until the client hangs up."""
    hung_up = threading.Event()

    class Holding:
        def __init__(self, sock):
            self.sock, self.setsockopt = sock, sock.setsockopt

        def sendall(self, data):
            self.sock.sendall(data)
            if marker in data and not self.sock.recv(1):
                hung_up.set()

    for path, page in list(fake.site.pages.items()):
        fake.site.pages[path] = lambda request, sock, page=page: page(request, Holding(sock))
    return hung_up


def test_a_reply_is_written_and_its_call_recorded(model, fake, lab):
    fake.reply = lambda prompt: "The Moon’s pull."
    assert model.write(PROMPT) == Completion("The Moon’s pull.")
    assert fake.prompts == [SeenPrompt("m", "Be brief.", "Why are there tides?", None)]
    assert lab.recorder.verdicts == [("127.0.0.1", "allow", "allowed")]


def test_a_stream_is_passed_on_piece_by_piece(model, fake):
    fake.reply = lambda prompt: "The Moon’s\n\npull."
    assert model.stream(PROMPT) == Completion("The Moon’s\n\npull.")
    assert model.pieces == ["The ", "Moon’s\n\n", "pull."]


@both_ways
def test_a_reply_that_meets_the_limit_says_so(model, way):
    assert getattr(model, way)(PROMPT._replace(max_tokens=2)) == Completion("A fake ", cut=True)


@both_ways
def test_an_empty_reply_is_no_success(model, fake, way):
    fake.reply = lambda prompt: ""
    assert error_of(getattr(model, way), PROMPT).fault is Fault.REJECTED


@both_ways
def test_a_schema_is_sent_as_it_is(model, fake, way):
    getattr(model, way)(PROMPT._replace(schema=SCHEMA))
    assert fake.prompts == [SeenPrompt("m", PROMPT.system, PROMPT.user, SCHEMA)]


@both_ways
def test_a_schema_that_the_service_refuses_is_left_out(model, fake, way):
    schema = {"type": "array", "items": {"type": "integer"}}
    fake.reply = lambda prompt: "[1]"
    assert getattr(model, way)(PROMPT._replace(schema=schema)) == Completion("[1]")
    assert fake.prompts == [SeenPrompt("m", PROMPT.system, PROMPT.user, None)]


@each_call
@pytest.mark.parametrize(
    ("mode", "fault"),
    [
        ("quota", Fault.QUOTA),
        ("rate_limit", Fault.RATE_LIMITED),
        ("timeout", Fault.TIMEOUT),
        ("malformed", Fault.MALFORMED),
        ("breaks_mid_stream", Fault.UNAVAILABLE),
    ],
)
def test_a_failure_is_named_and_not_tried_again(make_model, kind, fake, call, mode, fault):
    fake.mode = mode
    model = make_model(kind, fake.endpoint, timeout_seconds=0.2 if mode == "timeout" else 30)
    assert error_of(call, model).fault is fault
    assert eventually(lambda: len(fake.site.requests)) == 1


def test_a_service_that_is_down_gets_the_links_one_more_try(model, fake):
    fake.mode = "down"
    assert error_of(model.write, PROMPT).fault is Fault.UNAVAILABLE
    assert len(fake.site.requests) == 2


def test_the_wait_that_a_service_asks_for_is_kept(model, fake):
    fake.mode = "rate_limit"
    assert error_of(model.stream, PROMPT).retry_after == 30


@each_call
def test_a_wrong_key_is_named(make_model, kind, fake, call):
    assert error_of(call, make_model(kind, fake.endpoint, key="wrong")).fault is Fault.BAD_KEY


@each_call
def test_no_redirect_is_followed(model, fake, call):
    fake.site.pages = {"*": redirect("/elsewhere", 307)}
    assert error_of(call, model).fault is Fault.UNAVAILABLE
    assert len(fake.site.requests) == 1


def test_a_listener_that_fails_hangs_up_and_keeps_its_own_error(model, fake):
    hung_up = hold_streams(fake, b"A ")

    async def fail(piece):
        raise KeyError(piece)

    with pytest.raises(KeyError, match="A "):
        model.call("write", PROMPT, fail)
    assert hung_up.wait(5)


@pytest.mark.parametrize("error", [KeyError, asyncio.CancelledError])
def test_a_stream_that_is_given_up_leaves_no_generator_to_the_collector(model, fake, lab, error):
    hold_streams(fake, b"A ")
    abandoned = []

    async def give_up(piece):
        raise error

    async def call():
        sys.set_asyncgen_hooks(finalizer=abandoned.append)
        with pytest.raises(error):
            await model.calling("write", PROMPT, give_up)

    lab.run(call())
    gc.collect()
    assert abandoned == []


def test_a_cancelled_stream_hangs_up(model, fake, lab):
    hung_up, heard = hold_streams(fake, b"A "), threading.Event()

    async def listen(piece):
        heard.set()

    writing = asyncio.run_coroutine_threadsafe(model.calling("write", PROMPT, listen), lab.loop)
    assert heard.wait(10)
    writing.cancel()
    assert hung_up.wait(5)


def test_similarities_are_cosines_in_the_passages_order(model, fake):
    fake.embed = {"q": [2, 0], "same": [5, 0], "near": [3, 4], "far": [-1, 0], "nil": [0, 0]}.get
    assert model.similarities("q", ["near", "far", "nil", "same"]) == [0.6, -1, 0, 1]


def test_many_passages_go_in_batches(model, fake):
    fake.embed = lambda text: [1, int(text)]
    scores = model.similarities("0", [str(number) for number in range(1, 2101)])
    assert scores == pytest.approx([(1 + number**2) ** -0.5 for number in range(1, 2101)])


def test_blank_repeated_and_long_passages_are_not_sent_as_they_are(model, fake):
    scores = model.similarities("tides", ["tides", " ", "tides", "", "x" * 50_000])
    assert scores == [1, 0, 1, 0, 0]
    assert fake.embedded == ["tides", "tides", "x" * 1500]


def test_nothing_to_compare_costs_no_call(model, fake):
    assert model.similarities("tides", []) == []
    assert model.similarities(" ", ["moon"]) == [0]
    assert fake.site.requests == []


@pytest.mark.parametrize("vector", [[1], [], ["1", "2"], "AAAA", None, [1e308, 1e308]], ids=repr)
def test_a_vector_that_cannot_be_compared_is_malformed(model, fake, vector):
    fake.embed = {"q": [3, 4], "p": vector}.get
    assert error_of(model.similarities, "q", ["p"]).fault is Fault.MALFORMED
