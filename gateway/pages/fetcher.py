"""Gets a page from its origin: fetch or revalidate, extract, and render if need be."""

import asyncio
import contextlib
import math
import time
from collections.abc import Mapping
from typing import NamedTuple

from gateway.cache.copies import Copy, digest_of_body
from gateway.cache.freshness import Terms
from gateway.extract.document import Document, Source
from gateway.pages.errors import PageError, ScriptShell
from gateway.pages.job import Job
from gateway.pages.renderer import Renderer
from gateway.pages.turns import Turn
from gateway.pages.workers import Workers
from gateway.settings.model import FetchSettings
from gateway.tracebacks import without_tracebacks
from policy import Url
from policy.net.client import Bounds, GuardedClient, Response
from policy.net.errors import Refused
from policy.net.passage import Trace

_ACCEPT = "text/html,application/xhtml+xml,text/markdown;q=0.9,text/plain;q=0.8,*/*;q=0.5"


class Fetched(NamedTuple):
    copy: Copy
    terms: Terms
    document: Document
    body: bytes | None
    """None if the origin said that the known copy is still good."""


class Fetcher:
    def __init__(
        self, client: GuardedClient, workers: Workers, renderer: Renderer, settings: FetchSettings
    ) -> None:
        self._client, self._workers, self._renderer = client, workers, renderer
        self._headers = {"User-Agent": settings.user_agent, "Accept": _ACCEPT}
        self._bounds = Bounds(settings.timeout_seconds, settings.max_bytes, settings.max_redirects)

    @without_tracebacks(PageError)
    async def download(
        self, job: Job, turn: Turn, known: Copy | None = None, max_bytes: int | None = None
    ) -> Response:
        """Raises `EgressError`."""

        async def before_hop(url: Url) -> Mapping[str, str]:
            if job.fence:
                job.fence(url)
            await turn.move_to(url.destination)
            return known.validators if known and known.final_url == str(url) else {}

        bounds = self._bounds._replace(ends=job.ends, max_bytes=max_bytes or self._bounds.max_bytes)
        try:
            return await self._client.fetch(
                job.text, job.caller, headers=self._headers, bounds=bounds, before_hop=before_hop
            )
        finally:
            turn.leave_host()

    @without_tracebacks(PageError)
    async def fetch(self, job: Job, turn: Turn, known: tuple[Copy, Document] | None) -> Fetched:
        """Raises `PageError` or `EgressError`."""
        ends = asyncio.get_running_loop().time() + self._bounds.timeout_seconds
        turn.waited = 0
        with self._workers.expecting_a_page():
            response = await self.download(job, turn, known[0] if known else None)
        terms = Terms.of(response)
        hops = tuple(Trace(url.destination, found, str(url)) for url, found in response.hops)
        if response.status == 304 and known and known[0].final_url == str(response.url):
            return Fetched(_confirmed(known[0], hops, terms), terms, known[1], None)
        source = source_in(response)
        copy = Copy(
            job.caller.identity.org,
            job.place.url,
            source.url,
            hops,
            response.status,
            source.content_type,
            time.time(),
            digest_of_body(*source),
            terms.fresh_seconds,
            terms.validators,
        )
        try:
            with contextlib.suppress(ScriptShell):
                client = job.caller.identity.name
                document = await self._workers.extract(source, job.options, client)
                return Fetched(copy, terms, document, source.body)
            return await self._render(
                job, response.url, copy, terms, min(ends + turn.waited, job.ends or math.inf)
            )
        except PageError as error:
            error.status = error.status or response.status
            raise

    async def _render(self, job: Job, url: Url, shell: Copy, terms: Terms, ends: float) -> Fetched:
        left = self._bounds._replace(
            timeout_seconds=ends - asyncio.get_running_loop().time(),
            max_redirects=self._bounds.max_redirects + 1 - len(shell.hops),
        )
        source, document, errand = await self._renderer.read(
            url, job.fragment, job.caller, job.options, left
        )
        held_back = any(isinstance(error, Refused) for error in errand.errors.values())
        copy = shell._replace(
            url=job.place.with_fragment,
            final_url=source.url,
            content_type=source.content_type,
            digest=digest_of_body(*source),
            validators={},  # the shell stays the same while its data changes
            sources=tuple(Trace(*each) for each in sorted(errand.reached, key=repr)),
            rendered=True,
            only_for_policy=job.caller.identity.policy.label if held_back else None,
        )
        return Fetched(copy, terms, document, source.body)


def source_in(response: Response) -> Source:
    """Raises `PageError` unless the reply is a success."""
    if not 200 <= response.status < 300:
        raise PageError.for_status(response.status)
    content_type = response.headers.get("Content-Type", "").encode("ascii", "ignore").decode()
    return Source(response.body, str(response.url), content_type)


def _confirmed(old: Copy, hops: tuple[Trace, ...], terms: Terms) -> Copy:
    """The body's own address stays on record: any server can answer 304."""
    moved = {*old.hops[-1].addresses} != {*hops[-1].addresses}
    return old._replace(
        hops=hops,
        sources=old.sources or old.hops[-1:] * moved,
        fetched=time.time(),
        fresh_seconds=old.fresh_seconds if terms.fresh_seconds is None else terms.fresh_seconds,
        validators={**old.validators, **terms.validators},
    )
