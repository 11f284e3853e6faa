"""A failure is reported as one, and a hostile page costs no more than its own request."""

import contextlib
import signal
import subprocess
import sys

import pytest

from gateway.extract.document import Options, Source
from gateway.extract.frames import frame
from gateway.pages.errors import PageError
from gateway.pages.workers import Workers
from gateway.settings.model import ExtractSettings
from tests.exa.conftest import TIDES, article, codes
from tests.rig.servers import redirect, reply
from tests.state.conftest import page, read

ENDLESS = b"<b>" * 600_000 + b"<div></div>" * 600_000  # parsing it takes quadratic time


def test_a_redirect_that_leads_nowhere_is_no_page(world):
    world.site.pages["/moved"] = reply(b"<p>This page has moved.", 302)
    assert read(world.gateway, f"{world.url}/moved") == "CRAWL_HTTP_302"


def test_a_stale_copy_does_not_cover_up_a_refusal(world):
    world.site.pages["/turned"] = page("once")
    read(world.gateway, f"{world.url}/turned")
    world.site.pages["/turned"] = redirect(f"http://{world.canary.authority}/")
    outcome = read(world.gateway, f"{world.url}/turned", livecrawl="preferred")
    assert outcome == "BLOCKED_DESTINATION"


def test_text_cut_from_a_whole_stored_copy_says_so(world):
    world.site.pages["/whole"] = page(TIDES)
    read(world.gateway, f"{world.url}/whole")
    [cut] = world.gateway.contents(f"{world.url}/whole", text={"maxCharacters": 6})["results"]
    assert (cut["text"], cut["cached"], cut.get("truncated")) == ("Spring", True, True)


def test_what_the_model_could_not_finish_says_so(world):
    world.reset()
    [url] = world.publish(article("Tides", TIDES))
    world.llm.reply = lambda prompt: "word " * 30
    assert ("TRUNCATED", "") in codes(world.answer())
    assert codes(world.gateway.contents(url, summary=True)) == [("PARTIAL_RESULTS", "/summary")]


async def test_a_parser_is_stopped_at_the_time_limit():
    async with contextlib.aclosing(Workers(ExtractSettings(timeout_seconds=0.1))) as workers:
        with pytest.raises(PageError, match=r"took over 0\.1 seconds"):
            await workers.extract(Source(ENDLESS, "", "text/html"), Options(), "agent")


def test_a_parser_that_nobody_stops_ends_itself():
    command = [sys.executable, "-m", "gateway.extract.worker", str(2**31), "1"]
    asked = frame(("", "text/html", tuple(Options())), ENDLESS)
    done = subprocess.run(command, input=asked, capture_output=True, timeout=30)
    assert done.returncode == -signal.SIGALRM
