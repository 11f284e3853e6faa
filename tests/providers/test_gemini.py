import asyncio
import threading

import pytest

from gateway.providers.faults import Fault
from gateway.providers.shapes import Question
from tests.providers.common import Provider, failure_of
from tests.rig.providers.fake import as_json
from tests.rig.providers.gemini import SUGGESTIONS
from tests.rig.servers import reply
from tests.rig.waiting import eventually

DEEP = Question("Why are there tides?", "research")


@pytest.fixture
def gemini(lab):
    return Provider(lab, "gemini")


def give_up_when(gemini, condition):
    """Ask for research, and cancel our own task as a deadline would."""

    async def impatiently(link):
        task = asyncio.create_task(gemini.service.answer(link, DEEP))
        await asyncio.to_thread(eventually, condition)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    gemini.service.impatiently = impatiently
    assert gemini.call("impatiently")


def test_googles_suggestions_are_passed_on(gemini):
    assert gemini.call("answer", Question("When?")).suggestions_html == SUGGESTIONS


@pytest.mark.parametrize("reason", ["MAX_TOKENS", "SAFETY", "RECITATION"])
def test_a_cut_answer_is_a_failure(gemini, reason):
    gemini.fake.finish_reason = reason
    assert failure_of(gemini.call, "answer", Question("When?")).fault is Fault.REJECTED


def test_a_blocked_prompt_is_no_sign_of_ill_health(gemini):
    gemini.always(as_json({"promptFeedback": {"blockReason": "SAFETY"}}))
    assert failure_of(gemini.call, "answer", Question("When?")).fault is Fault.REJECTED


def test_an_unknown_model_gives_the_remedy(lab):
    gemini = Provider(lab, "gemini", model="gemini-0")
    assert "check model" in str(failure_of(gemini.call, "answer", Question("When?")))


def test_an_older_model_is_given_the_schema_in_words(lab):
    gemini = Provider(lab, "gemini", model="gemini-2.5-flash")
    gemini.call("answer", Question("When?", schema={"type": "object"}))
    assert '{"type":"object"}' in gemini.fake.asked["systemInstruction"]["parts"][0]["text"]


def test_research_is_awaited_through_a_bad_poll(gemini):
    gemini.fake.statuses = ["queued", "down", "completed"]
    assert gemini.call("answer", DEEP).text == "An answer."
    assert (gemini.fake.started, gemini.fake.cancelled) == (1, 0)


@pytest.mark.parametrize(
    ("status", "fault"),
    [
        ("failed", Fault.UNAVAILABLE),
        ("down", Fault.UNAVAILABLE),
        ("budget_exceeded", Fault.REJECTED),
        ("requires_action", Fault.REJECTED),
        ("something_new", Fault.REJECTED),
    ],
)
def test_research_that_does_not_complete_is_a_failure_and_is_stopped(gemini, status, fault):
    gemini.fake.statuses = [status]
    assert failure_of(gemini.call, "answer", DEEP).fault is fault
    eventually(lambda: gemini.fake.cancelled == 1)


def test_research_is_stopped_when_we_give_up(gemini):
    gemini.fake.statuses = ["in_progress"]
    give_up_when(gemini, lambda: len(gemini.fake.calls) > 1)
    eventually(lambda: gemini.fake.cancelled == 1)


def test_research_is_stopped_when_we_give_up_before_hearing_its_id(gemini):
    start, gave_up = gemini.fake.start, threading.Event()
    gemini.fake.start = lambda call: gave_up.wait(10) and start(call)
    give_up_when(gemini, lambda: gemini.fake.calls)
    assert gemini.fake.started == 0
    gave_up.set()
    eventually(lambda: gemini.fake.cancelled == 1)


def test_research_is_never_started_twice(gemini):
    gemini.always(reply(b"Busy", 503))
    assert failure_of(gemini.call, "answer", DEEP).fault is Fault.UNAVAILABLE
    assert len(gemini.fake.site.requests) == 1


@pytest.mark.parametrize("run_id", ["../models", "..", "a?b", "a/b", "", None])
def test_an_id_cannot_steer_the_next_call(gemini, run_id):
    gemini.fake.run_id = run_id
    assert failure_of(gemini.call, "answer", DEEP).fault is Fault.MALFORMED
    assert len(gemini.fake.calls) == 1
