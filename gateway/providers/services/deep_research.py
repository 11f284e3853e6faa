"""Gemini's Deep Research. A run goes on, and is billed, until it ends or is told to stop."""

import asyncio
import contextlib
import itertools
import re
from typing import Any

from gateway.providers.faults import Fault, ProviderError, reading_a_reply
from gateway.providers.link import Link
from gateway.providers.services.asking import instructions
from gateway.providers.services.reading import annotated_answer, unfinished
from gateway.providers.shapes import Answer, Question
from gateway.settings.services import ProviderSettings

_RUN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_=.-]{0,1023}")  # it goes into a path
_UNDER_WAY = ("queued", "in_progress")
_PASSING_FAULTS = (Fault.RATE_LIMITED, Fault.TIMEOUT, Fault.UNAVAILABLE)
_MAX_MISSED_POLLS = 2
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 10
_CANCEL_WAIT_SECONDS = 1

# The loop holds tasks only weakly, and these may outlive their callers.
_cancellations: set[asyncio.Task[None]] = set()


async def research(link: Link, settings: ProviderSettings, question: Question) -> Answer:
    # Shielded, because a run can be stopped only once we have heard its id.
    starting = asyncio.create_task(_start(link, settings, question))
    try:
        run = await _completed(link, await asyncio.shield(starting))
    except BaseException:
        _cancellations.add(cancelling := asyncio.create_task(_cancel(link, starting)))
        cancelling.add_done_callback(_cancellations.discard)
        await asyncio.wait([cancelling], timeout=_CANCEL_WAIT_SECONDS)
        raise
    return annotated_answer(_report_in(run["steps"]))


async def _start(link: Link, settings: ProviderSettings, question: Question) -> str:
    """The path of the new run. Its agents reject a system instruction, so all goes in the input."""
    prompt = f"{instructions(question, with_schema=True)}\n\n{question.text}".lstrip()
    body = {"agent": settings.research_agent, "input": prompt, "background": True}
    runs = f"/{settings.api_version}/interactions"
    run = await link.post(runs, body, repeatable=False)
    with reading_a_reply():
        if not _RUN_ID.fullmatch(run["id"]):
            raise ProviderError(Fault.MALFORMED)
    return f"{runs}/{run['id']}"


async def _completed(link: Link, path: str) -> Any:
    pause, missed = _FIRST_PAUSE_SECONDS, 0
    while True:
        await asyncio.sleep(pause)
        pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
        try:
            run, missed = await link.get(path, {"stream": "false"}), 0
        except ProviderError as error:
            # Minutes of paid work should not be lost to one bad poll.
            missed += 1
            if error.fault not in _PASSING_FAULTS or missed > _MAX_MISSED_POLLS:
                raise
            continue
        if run["status"] == "completed":
            return run
        if run["status"] == "failed":
            raise ProviderError(Fault.UNAVAILABLE, "the research failed")
        if run["status"] not in _UNDER_WAY:
            raise unfinished()


async def _cancel(link: Link, starting: asyncio.Task[str]) -> None:
    with contextlib.suppress(ProviderError):
        await link.post(f"{await starting}/cancel", {})


def _report_in(steps: list[Any]) -> list[Any]:
    """The text of the last stretch of output that no tool call breaks. The rest is progress."""
    spoken = (step for step in steps if step["type"] != "thought")
    stretches = itertools.groupby(spoken, lambda step: step["type"] == "model_output")
    report = [list(stretch) for is_output, stretch in stretches if is_output][-1]
    return [part for step in report for part in step.get("content", []) if part["type"] == "text"]
