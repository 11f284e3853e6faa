"""Any reply gives a `ProviderError` in our own words, or results that are fit to pass on.

Four bytes pick the job, the status, a place in the JSON and an odd value for it. The rest is the
body. The adapters and the link are real; the client beneath them is not, so there is no socket.
"""

import asyncio
import contextlib
import json
import re
from types import SimpleNamespace

import orjson

from fuzz.extraction import DATE, INVISIBLE
from gateway.providers.faults import ProviderError, reading_a_reply
from gateway.providers.link import Link
from gateway.providers.profile import Profile
from gateway.providers.service import Answerer, Extractor, Searcher
from gateway.providers.services import SERVICES
from gateway.providers.shapes import Query, Question
from gateway.providers.tidy import tidy_hit, tidy_page
from gateway.settings.services import ProviderSettings
from policy import Policy, Surroundings, Url
from policy.net.identity import Caller, Identity
from tests.rig.providers import FAKES
from tests.rig.providers.fake import BAIT
from tests.rig.services import PROVIDER_KEY

URLS = ["https://a.test/page", "https://b.test/page"]
ROLES = {
    "search": (Searcher, Query("tides"), 0),
    "contents": (Extractor, URLS, 3600),
    "answer": (Answerer, Question("When?")),
}
JOBS = [
    (kind, role)
    for kind, service in SERVICES.items()
    for role, (base, *_) in ROLES.items()
    if issubclass(service, base)
]
STATUSES = [200] * 12 + [400, 401, 429, 500]
ODD = [None, True, -1, 1e308, "", BAIT, "javascript:x", "<b>\u200b", [], [None], [[]], {}, {"a": 1}]
WORDS = [*b"null [] {} <script> </b> &lt; &amp; &#x200b; \\u0000 \\u202e %3C xn--".split()]
WORDS += [b"999 years ago", b"9999-12-31T23:59:59-23:59", b"1700098592547"]
CALLER = Caller(Identity("agent", Policy()), "request", "api")


def check(data):
    if len(data) < 4:
        return
    (kind, role), status = JOBS[data[0] % len(JOBS)], STATUSES[data[1] % len(STATUSES)]
    body = with_odd_value(data[4:], data[2], ODD[data[3] % len(ODD)])
    try:
        result = call(kind, role, lambda *_: (status, body))
    except ProviderError as error:
        assert "pay.example" not in str(error)
        assert error.retry_after is None or 0 <= error.retry_after < float("inf")
        return
    assert status == 200
    if role == "contents":
        for page in map(tidy_page, result):
            assert page.asked_for in URLS
            assert not INVISIBLE.search(page.text)
            check_fields([page.final_url], [page.title, page.author], page.published)
        return
    if role == "answer":
        assert result.text.strip()
    for hit in filter(None, map(tidy_hit, result.citations if role == "answer" else result.hits)):
        check_fields([hit.url, hit.image], [hit.title, hit.snippet, hit.author], hit.published)


def check_fields(urls, lines, published):
    for url in filter(None, urls):
        assert str(Url.parse(url)) == url
    for line in filter(None, lines):
        assert line == " ".join(line.split())
        assert len(line) <= 2000
        assert not INVISIBLE.search(line)
        assert not re.search("</?(b|script)>", line)
    assert published is None or DATE.fullmatch(published)
    orjson.dumps([urls, lines])


def with_odd_value(body, place, odd):
    """Changing bytes seldom changes a value's type and leaves the JSON whole."""
    with contextlib.suppress(ValueError, RecursionError):
        document = json.loads(body)
        if place and (places := list(places_in(document))):
            holder, key = places[place % len(places)]
            holder[key] = odd
            return json.dumps(document).encode()
    return body


def places_in(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])


def call(kind, role, respond):
    async def fetch(url, caller, *, headers, body, **options):
        status, content = respond(url, headers, body)
        return SimpleNamespace(status=status, headers={}, body=content, streamed=False)

    service = SERVICES[kind](ProviderSettings(kind=kind, endpoint="https://provider.test"))
    profile, client = Profile(kind, service, Surroundings()), SimpleNamespace(fetch=fetch)
    link = Link(profile, client, CALLER, role=role, key=PROVIDER_KEY)
    link.patient = False
    with reading_a_reply():
        return asyncio.run(getattr(service, role)(link, *ROLES[role][1:]))


def usual_reply(kind, role):
    """What the test rig's fake of the service answers."""
    site, bodies = SimpleNamespace(authority="provider.test"), []
    fake = FAKES[kind](site)
    facts = {"title": "Tides &amp; <b>times</b>", "published": "2026-11-03T00:00:00.000Z"}
    fake.hits = [{"url": url, "snippet": "High water.", **facts} for url in URLS]
    fake.pages = dict.fromkeys(URLS, "High water.")

    def respond(url, headers, body):
        request = SimpleNamespace(
            method="POST" if body else "GET",
            target=Url.parse(url).target,
            headers={name.lower(): value for name, value in headers.items()},
            body=body,
        )
        bodies.append(site.pages["*"](request, None).partition(b"\r\n\r\n")[2])
        return 200, bodies[-1]

    call(kind, role, respond)
    return bodies[-1]


SEEDS = [bytes([number, 0, 0, 0]) + usual_reply(*job) for number, job in enumerate(JOBS)]
