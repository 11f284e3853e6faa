"""Reads one URL for one caller: from the cache, from a fetch under way, or afresh.

No stored or borrowed content leaves here before the guard has judged, for this caller, every
place that it came from.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

from msgspec.structs import replace

from gateway.cache.copies import Copy
from gateway.cache.editions import Edition, variant_of
from gateway.cache.freshness import USUAL, Freshness
from gateway.cache.pages import PageCache
from gateway.extract.document import Document, Options, Source
from gateway.pages.errors import PageError, ScriptShell
from gateway.pages.fetcher import Fetcher, source_in
from gateway.pages.flights import Flight, Flights
from gateway.pages.job import Fence, Job, Page, with_scheme
from gateway.pages.turns import Turn, Turns
from gateway.pages.workers import Workers
from gateway.tracebacks import without_tracebacks
from policy import Reason
from policy.net.client import Response
from policy.net.errors import EgressError, Refused, Unreachable
from policy.net.guard import Guard
from policy.net.identity import Caller
from policy.net.passage import Trace

VIA = "cache"

_MAX_FLIGHTS_JOINED = 2
_WHOLE_PAGE = (200, 203)
_CLOCK_SECONDS = 0.01
_STORING_BEAT_SECONDS = 0.05
_LONG_BACKLOG = 5
"""Enough to keep a parser busy for a beat."""


class Reader:
    def __init__(
        self, guard: Guard, cache: PageCache, fetcher: Fetcher, workers: Workers, turns: Turns
    ) -> None:
        self._guard, self._cache, self._fetcher = guard, cache, fetcher
        self._workers, self._turns = workers, turns
        self._flights = Flights()

    @without_tracebacks(PageError)
    async def read(
        self,
        url: str,
        caller: Caller,
        options: Options,
        freshness: Freshness = USUAL,
        fence: Fence | None = None,
    ) -> Page:
        """Raises `PageError`, or `DatabaseError` when only a stored copy will do."""
        job = self._job(url, caller, options, freshness, fence)
        # What a password opened is for its sender alone.
        copy = (
            None
            if job.url.userinfo
            else await self._cache.find(job.place, caller.identity, freshness)
        )
        if copy and self._cache.is_fresh(copy, freshness):
            if page := await self._serve(job, copy):
                return page
            copy = None
        if not freshness.may_fetch:
            if not _allowed_by_name(job):  # so that the refusal is the same, stored or not
                await self._judge_the_name(job)
            raise PageError("SOURCE_NOT_AVAILABLE", "Only a stored copy was wanted; none is kept.")
        try:
            async with _named_errors(job):
                return await self._fetch_once(job, copy)
        except PageError as error:
            may_stand_in = freshness.stale_on_failure and not error.refused
            if copy and may_stand_in and (page := await self._serve(job, copy)):
                return page._replace(stale=True)
            raise

    async def download(
        self, url: str, caller: Caller, fence: Fence | None = None, max_bytes: int | None = None
    ) -> Response:
        """A reply as it is, whatever its status, under the same limits. Raises `PageError`."""
        job = self._job(url, caller, Options(), USUAL, fence)
        async with _named_errors(job), self._turn(job) as turn:
            return await self._fetcher.download(job, turn, max_bytes=max_bytes)

    async def source(self, url: str, caller: Caller) -> Source:
        """The body as the origin sent it, from the cache or else afresh. Raises `PageError`."""
        job = self._job(url, caller, Options(), USUAL, None)
        copy = (
            None if job.url.userinfo else await self._cache.find(job.place, caller.identity, USUAL)
        )
        if copy and self._cache.is_fresh(copy, USUAL) and _may_have(job, copy):
            async with _named_errors(job):
                await self._guard.vouch(replace(caller, via=VIA), copy.traces)
            if body := await self._cache.body(copy):
                return Source(body, copy.final_url, copy.content_type)
        return source_in(await self.download(url, caller))

    def _job(
        self, text: str, caller: Caller, options: Options, freshness: Freshness, fence: Fence | None
    ) -> Job:
        text = with_scheme(text)
        try:
            return Job(text, self._guard.parse(text, caller), caller, options, freshness, fence)
        except Refused as refusal:
            raise PageError.of(refusal) from None

    async def _serve(
        self, job: Job, copy: Copy, document: Document | None = None, body: bytes | None = None
    ) -> Page | None:
        """None if the origin should be asked: names and redirects may have moved since."""
        try:
            await self._guard.vouch(replace(job.caller, via=VIA), copy.traces)
        except Refused as refusal:
            about_the_copy = _allowed_by_name(job) and not _may_have(job, copy)
            if about_the_copy and job.freshness.may_fetch:
                return None
            raise PageError.of(refusal) from refusal
        document = document or await self._cache.document(copy, job.options)
        if document is None:
            async with self._turns.overall.slot(job.caller.identity.name):
                document = await self._extract_again(job, copy, body)
        return document and Page.of(copy, document, cached=True)

    async def _judge_the_name(self, job: Job) -> None:
        trace = Trace(job.url.destination, (), job.place.url)
        async with _named_errors(job):
            await self._guard.vouch(replace(job.caller, via=VIA), [trace])

    async def _extract_again(self, job: Job, copy: Copy, body: bytes | None) -> Document | None:
        stored = body is None  # a borrowed one may be `no-store`
        if (body := body or await self._cache.body(copy)) is None:
            return None
        source = Source(body, copy.final_url, copy.content_type)
        try:
            document = await self._workers.extract(source, job.options, job.caller.identity.name)
        except ScriptShell:
            return None
        except PageError as error:
            error.status = copy.status
            raise
        document = document._replace(kind="rendered") if copy.rendered else document
        if stored:
            await self._cache.add_document(copy, job.options, document)
        return document

    async def _fetch_once(self, job: Job, old: Copy | None) -> Page:
        """Join a fetch of the same URL, or lead one. One that waits for its turn leads nobody."""
        for _ in range(0 if job.url.userinfo else _MAX_FLIGHTS_JOINED):
            newer = None
            if not (flight := self._flights.find(job)):
                async with self._turn(job) as turn:
                    flight, newer = self._flights.find(job), self._newer_than(old, job)
                    if not (flight or newer):
                        with self._flights.lead(job) as flight:
                            return await self._fetch(job, turn, old, flight)
            page = (
                await self._serve(job, newer) if newer else flight and await self._join(job, flight)
            )
            if page:
                return page
        async with self._turn(job) as turn:
            return await self._fetch(job, turn, old, Flight(job))

    def _newer_than(self, old: Copy | None, job: Job) -> Copy | None:
        copy = self._cache.at_hand(job.place, job.caller.identity)
        if not copy or (old and copy.fetched <= old.fetched + _CLOCK_SECONDS):
            return None
        return copy if _may_have(job, copy) and self._cache.is_fresh(copy, job.freshness) else None

    async def _join(self, job: Job, flight: Flight) -> Page | None:
        async with _in_time(job):
            await flight.landed.wait()
        if failure := flight.failure_for(job):
            await self._judge_the_name(job)
            raise failure.with_traceback(None)
        fetched = flight.fetched
        if not (
            fetched and fetched.copy.suits(job.place.with_fragment, job.caller.identity.policy)
        ):
            return None
        led, document = flight.job.options, None
        if variant_of(led) == variant_of(job.options):
            edition = Edition(fetched.document, led.max_characters)
            document = edition.cut_to(job.options.max_characters)
        return await self._serve(job, fetched.copy, document, fetched.body)

    async def _fetch(self, job: Job, turn: Turn, old: Copy | None, flight: Flight) -> Page:
        known = None
        if old and old.validators and _may_have(job, old):
            with contextlib.suppress(PageError):
                document = await self._cache.document(old, job.options)
                if document := document or await self._extract_again(job, old, None):
                    known = old, document
        copy, terms, document, body = flight.fetched = await self._fetcher.fetch(job, turn, known)
        if not terms.storable:
            if old:
                await self._cache.discard(old)
        elif body is None:
            await self._cache.confirm(copy)
        elif copy.status in _WHOLE_PAGE and not job.url.userinfo:
            if self._workers.backlog >= _LONG_BACKLOG:
                # Pages that wake together are stored in one transaction.
                await asyncio.sleep(-time.monotonic() % _STORING_BEAT_SECONDS)
            await self._cache.store(copy, body, job.options, document, shareable=terms.shareable)
        if body is None and old:
            await self._guard.vouch(replace(job.caller, via=VIA), old.sources or old.hops[-1:])
        document = document._replace(noindex=True) if terms.noindex else document
        return Page.of(copy, document, cached=body is None)

    @contextlib.asynccontextmanager
    async def _turn(self, job: Job) -> AsyncIterator[Turn]:
        with contextlib.closing(Turn(self._turns, job.caller.identity.name)) as turn:
            async with _in_time(job):
                await turn.move_to(job.url.destination)
            yield turn


def _allowed_by_name(job: Job) -> bool:
    decision = job.caller.identity.policy.decide(job.url.destination)
    return decision.passes or decision.provisional


def _may_have(job: Job, copy: Copy) -> bool:
    decide = job.caller.identity.policy.decide_again
    return all(decide(trace.destination, trace.addresses).passes for trace in copy.traces)


@contextlib.asynccontextmanager
async def _in_time(job: Job) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout_at(job.ends):
            yield
    except TimeoutError:
        raise Unreachable(Reason.TIMEOUT, job.url.destination, "its turn did not come") from None


@contextlib.asynccontextmanager
async def _named_errors(job: Job) -> AsyncIterator[None]:
    try:
        yield
    except EgressError as error:
        raise PageError.of(error, hurried=job.is_out_of_time) from error
