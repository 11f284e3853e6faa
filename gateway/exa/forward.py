"""Passes a request to Exa as it came, under our keys, policy, prices and audit."""

import re
from collections.abc import Mapping
from typing import Any

import orjson

from gateway.exa.contents import status_of
from gateway.exa.errors import ApiError
from gateway.exa.forward_costs import cost_of, most_for
from gateway.exa.replies import DONE, Send, closing_fields
from gateway.exa.requests import ContentsRequest, Json, Request, SearchRequest, SimilarRequest
from gateway.exa.scrub import Scrubber, pages_in
from gateway.pages.errors import PageError
from gateway.pages.job import with_scheme
from gateway.providers.events import EventReader
from gateway.providers.faults import Fault, ProviderError
from gateway.providers.link import Link
from gateway.search.billing import billed
from gateway.search.handover import clear_for_handover
from gateway.search.inquiry import Inquiry
from gateway.search.routing import Seat, deadline, route
from gateway.settings.services import Role
from gateway.tasks import side_by_side
from policy import Url

_PASSED_HEADERS = ("Exa-Beta",)
_TAG = re.compile(rb'"tag"\s*:\s*"([A-Z0-9_]{1,64})"')


class Forwarding:
    def __init__(self, inquiry: Inquiry, role: Role, asked: Request, send: Send | None) -> None:
        self._inquiry, self._role, self._asked = inquiry, role, asked
        self._send = None if isinstance(asked, ContentsRequest) else send
        writes = isinstance(asked, SearchRequest) and asked.output_schema is not None
        self._scrubber = Scrubber(inquiry, judges_all=writes)
        self._holds_back = writes and not inquiry.caller.identity.policy.refuses_no_public_host
        """A search's text streams before its sources, which may turn out to be refused."""
        self._events: list[Json | str] = []
        self._ended = self._free = False
        self._sent: dict[str, str] = {}
        """Each URL that was passed on, and the form in which it was."""
        self._withheld: dict[str, Json] = {}
        """The status of each that was not."""

    async def run(self, path: str, body: Json, headers: Mapping[str, str]) -> Json:
        inquiry, role = self._inquiry, self._role
        passed = {
            name: headers[name]
            for name in _PASSED_HEADERS
            if name in headers and headers[name].isascii()
        }

        async def attempt(seat: Seat, link: Link | None) -> Json:
            assert link  # noqa: S101
            self._free = bool(seat.key.org)
            return self._with_statuses(await self._call(link, path, sent, passed))

        async with billed(inquiry, {role: most_for(inquiry.desk.till.prices, self._asked)}):
            cleared = await self._cleared(
                {key: each for key, each in body.items() if key != "provider"}
            )
            sent, ends = orjson.dumps(cleared), deadline(inquiry.settings.research.timeout_seconds)
            if self._withheld and not self._sent:
                reply = self._with_statuses({"results": []})
            else:
                reply = await route(inquiry, role, attempt, ends)
        inquiry.facts["results"] = len(pages_in(reply))
        return self._ours(reply)

    async def _cleared(self, body: Json) -> Json:
        """Without the URLs that the caller may not have."""
        if isinstance(self._asked, ContentsRequest):
            field, urls = (
                ("urls", self._asked.urls) if self._asked.urls else ("ids", self._asked.ids or [])
            )
            outcomes = await side_by_side(map(self._to_send, urls))
            for url, outcome in dict(zip(urls, outcomes, strict=True)).items():
                if isinstance(outcome, PageError):
                    self._withheld[url] = status_of(url, outcome)
                else:
                    self._sent[url] = outcome
            return body | {field: [self._sent[url] for url in urls if url not in self._withheld]}
        if isinstance(self._asked, SimilarRequest):
            if isinstance(sent := await self._to_send(self._asked.url), PageError):
                raise sent
            return body | {"url": sent}
        return body

    async def _to_send(self, text: str) -> str | PageError:
        """As it was written, unless another parser could read a different host in it."""
        trace = await clear_for_handover(self._inquiry, with_scheme(text))
        if isinstance(trace, PageError):
            return trace
        url = Url.parse(str(trace.url))
        origin = f"{url.scheme}://{url.destination.authority(url.scheme)}/"
        return text if f"{with_scheme(text)}/".startswith(origin) else str(url)

    async def _call(self, link: Link, path: str, body: bytes, headers: Mapping[str, str]) -> Json:
        reader = EventReader()

        async def receive(chunk: bytes) -> None:
            for data in reader.feed(chunk):
                await self._pass_on(data)

        response = await link.send(path, body, headers=headers, events=self._send and receive)
        try:
            reply = link.reply_in(response)
        except ProviderError as error:
            if error.fault is Fault.REJECTED and 400 <= response.status < 500:
                raise _rejection(response.status, response.body) from None
            raise
        if response.streamed:
            if not self._ended:
                raise ProviderError(Fault.UNAVAILABLE, "its stream broke off")
            await self._flush()
            return {}
        if not (
            isinstance(reply.get("results"), list)
            or reply.get("answer") is not None
            or reply.get("choices")
        ):
            raise ProviderError(Fault.MALFORMED)
        await self._take(reply)
        return self._scrubber.without_tainted_output(reply)

    async def _pass_on(self, data: bytes) -> None:
        event: Any = DONE if data == DONE.encode() else orjson.loads(data)
        if event is not DONE:
            if event.get("tag") == "ERROR" or event.get("type") == "error" or "error" in event:
                raise ProviderError(Fault.UNAVAILABLE, "its stream broke off")
            await self._take(event)
        self._ended |= _is_closing(event)
        self._events.append(event)
        if not self._holds_back:
            await self._flush()

    async def _flush(self) -> None:
        assert self._send  # noqa: S101
        events, self._events = self._events, []
        for event in events:
            if isinstance(event, str):
                await self._send(event)
            elif not (
                self._holds_back and self._scrubber.removed and event.keys() & {"choices", "delta"}
            ):
                event = self._scrubber.without_tainted_output(event)
                await self._send(self._ours(event) if "costDollars" in event else event)

    async def _take(self, reply: Json) -> None:
        await self._scrubber.scrub(reply)
        if not self._free and ("results" in reply or not self._inquiry.cost.total):
            results = reply.get("results") or []
            self._inquiry.cost = cost_of(self._inquiry.desk.till.prices, self._asked, results)

    def _ours(self, reply: Json) -> Json:
        closing = closing_fields(self._inquiry)
        if "warnings" in closing and isinstance(reply.get("warnings"), list):
            closing["warnings"] = reply["warnings"] + closing["warnings"]
        return reply | closing

    def _with_statuses(self, reply: Json) -> Json:
        """For `/contents`: in the order that was asked, under the ids that were sent to us."""
        if not isinstance(asked := self._asked, ContentsRequest):
            return reply
        theirs = reply.get("statuses") or ()
        by_id = {each.get("id"): each for each in theirs if isinstance(each, dict)}
        by_id |= {url: status_of(url, error) for url, error in self._scrubber.removed.items()}
        unheard = status_of("", PageError("UPSTREAM_ERROR", "Exa said nothing of this page."))
        read = {page.get("id"): {"status": "success"} for page in reply["results"]}
        statuses = [
            (self._withheld.get(url) or (read | by_id).get(self._sent[url], unheard)) | {"id": url}
            for url in asked.urls or asked.ids or ()
        ]
        return reply | {"statuses": statuses}


def _is_closing(event: Any) -> bool:
    """Exa's documents do not say which of these comes last."""
    if event == DONE or event.keys() & {"costDollars", "citations"}:
        return True
    return any(choice.get("finish_reason") for choice in event.get("choices") or ())


def _rejection(status: int, body: bytes) -> ApiError:
    """Its tag is passed on, and its words are not."""
    found = _TAG.search(body)
    tag = found[1].decode() if found else "INVALID_REQUEST"
    return ApiError(status, tag, f"Exa rejected the request with {tag}.")
