"""An adapter's only way out: calls to its own origin, made and recorded for one caller."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from urllib.parse import quote, urlencode

import orjson
from msgspec.structs import replace

from gateway import __version__
from gateway.providers.events import EventReader
from gateway.providers.faults import Fault, ProviderError, reading_a_reply
from gateway.providers.profile import Profile
from gateway.providers.service import Reply
from gateway.times import seconds_until
from gateway.tracebacks import without_tracebacks
from policy import Policy, Reason, Url
from policy.net.client import Bounds, GuardedClient, Receiver, Response
from policy.net.errors import EgressError, Refused
from policy.net.identity import Caller, Identity

VIA = "provider"

_MAX_REPLY_BYTES = 64 * 1024 * 1024
_MAX_WAIT_SECONDS = 2
_PAUSE_SECONDS = 0.2
_PASSING_STATUSES = (502, 503)
_DOWNLOAD = Bounds(timeout_seconds=1800, max_bytes=1024**3, max_redirects=5)

Fields = Mapping[str, object]
Headers = Mapping[str, str]


class _Granted(Identity):
    """A key's holder under another policy. It is no copy, so a revocation or a reload shows."""

    def __init__(self, holder: Identity, policy: Policy) -> None:
        self._holder, self.policy = holder, policy

    def __getattr__(self, name: str) -> object:
        return getattr(self._holder, name)


class Link:
    """Only `download` follows redirects. Fields that are None are left out of a URL or a form."""

    def __init__(
        self,
        profile: Profile,
        client: GuardedClient,
        caller: Caller,
        *,
        role: str,
        key: str | None,
        private: bool = False,
    ) -> None:
        self._profile, self._client, self._role, self._key = profile, client, role, key
        self.base_url = profile.service.base_url(role)
        grant = profile.grant(role, keyed=key is not None, private=private)
        identity = _Granted(caller.identity, grant)
        self._caller = replace(caller, identity=identity, via=VIA, scope=None)
        self.patient = True
        """Whether a short wait and one more try are better than giving up."""

    async def get(
        self, path: str, parameters: Fields | None = None, *, headers: Headers | None = None
    ) -> Any:
        return await self._json(lambda: self.send(path, None, parameters, headers=headers))

    async def post(
        self, path: str, body: Fields, *, headers: Headers | None = None, repeatable: bool = True
    ) -> Any:
        data = _dumped(body)
        return await self._json(lambda: self.send(path, data, headers=headers), repeatable)

    async def events(
        self, path: str, body: Fields, on_data: Callable[[bytes], Awaitable[None]]
    ) -> Any:
        """POST, and pass on each event's data. Returns the reply if it was JSON after all."""
        reader = EventReader()

        async def receive(chunk: bytes) -> None:
            for data in reader.feed(chunk):
                await on_data(data)

        data, headers = _dumped(body), {"Accept": "text/event-stream"}
        return await self._json(lambda: self.send(path, data, headers=headers, events=receive))

    @without_tracebacks(ProviderError)
    async def send(
        self,
        path: str,
        body: bytes | None,
        parameters: Fields | None = None,
        *,
        headers: Headers | None = None,
        events: Receiver | None = None,
    ) -> Response:
        """One call, whose reply is returned whatever its status."""
        json = {
            "Accept": "application/json",
            **({} if body is None else {"Content-Type": "application/json"}),
        }
        url, sent = self._signed(path, parameters, {**json, **(headers or {})})
        bounds = Bounds(
            self._profile.timeout_seconds(self._role), _MAX_REPLY_BYTES, max_redirects=0
        )
        try:
            return await self._client.fetch(
                url, self._caller, headers=sent, body=body, bounds=bounds, events=events
            )
        except EgressError as error:
            raise _as_fault(error) from error

    @without_tracebacks(ProviderError)
    async def download(self, path: str) -> bytes | None:
        """A file, or None if there is none. It may come from a public CDN, which gets no key."""
        url, sent = self._signed(path, None, {})
        origin = Url.parse(url).origin
        # Asking for a file gives away no text, however private the caller's is.
        grant = self._profile.grant(self._role, keyed=self._key is not None)
        identity = _Granted(self._caller.identity, grant)

        async def choose_grant(hop: Url) -> Headers:
            identity.policy = grant if hop.origin == origin else self._profile.onward_grant(hop)
            return {}

        caller = replace(self._caller, identity=identity)
        try:
            response = await self._client.fetch(
                url, caller, headers=sent, bounds=_DOWNLOAD, before_hop=choose_grant
            )
        except EgressError as error:
            raise _as_fault(error) from error
        if response.status == 404:
            return None
        self._raise_any_failure(response, None)
        return response.body

    def reply_in(self, response: Response) -> Any:
        """The JSON of a reply that is no failure. None after a stream of events."""
        try:
            parsed = orjson.loads(response.body)
        except ValueError:
            parsed = None
        self._raise_any_failure(response, parsed)
        if parsed is None and not response.streamed:
            raise ProviderError(Fault.MALFORMED, "it is not JSON")
        return parsed

    def _signed(
        self, path: str, parameters: Fields | None, headers: Headers
    ) -> tuple[str, Headers]:
        """The URL and the headers, with the key where the service wants it."""
        service, settings = self._profile.service, self._profile.settings
        sent = {"User-Agent": settings.user_agent or f"egressgate/{__version__}", **headers}
        if self._key and service.key_parameter and not settings.auth_header:
            parameters = {**(parameters or {}), service.key_parameter: self._key}
        elif self._key:
            name = settings.auth_header or service.auth_header
            sent[name] = f"Bearer {self._key}" if name.lower() == "authorization" else self._key
        return self.base_url + path + (f"?{_encoded(parameters)}" if parameters else ""), sent

    def _raise_any_failure(self, response: Response, parsed: object) -> None:
        with reading_a_reply():
            error = self._profile.service.failure(Reply(response.status, response.headers, parsed))
        if error:
            if error.retry_after is None:
                error.retry_after = _retry_after(response.headers.get("Retry-After", ""))
            try:
                raise error
            finally:
                del error  # it refers to this frame, a cycle that would keep the reply

    async def _json(self, call: Callable[[], Awaitable[Response]], repeatable: bool = True) -> Any:
        response = await call()
        try:
            return self.reply_in(response)
        except ProviderError as error:
            wait = error.retry_after
            if wait is None and response.status in _PASSING_STATUSES:
                wait = _PAUSE_SECONDS
            hopeful = error.fault in (Fault.RATE_LIMITED, Fault.UNAVAILABLE)
            if not (self.patient and repeatable and hopeful) or wait is None:
                raise
            if wait > _MAX_WAIT_SECONDS:
                raise
        await asyncio.sleep(wait)
        return self.reply_in(await call())


def _dumped(body: Fields) -> bytes:
    try:
        return orjson.dumps(body)
    except orjson.JSONEncodeError as error:
        # A client's schema can be nested too deeply, which is not the provider's fault.
        raise ProviderError(Fault.REJECTED, "it cannot be written as JSON") from error


def _encoded(fields: Fields) -> str:
    given = {name: value for name, value in fields.items() if value is not None}
    return urlencode(given, quote_via=quote)


def _retry_after(text: str) -> float | None:
    try:
        seconds = float(text)
    except ValueError:
        return seconds_until(text)
    return max(seconds, 0) if math.isfinite(seconds) else None


def _as_fault(error: EgressError) -> ProviderError:
    if isinstance(error, Refused):
        # One client's limits or rights must not make the provider look ill to the others.
        remedy = error.decision.remedy
        why = f"{error.reason.sentence}; {remedy}" if remedy else error.reason.sentence
        return ProviderError(Fault.REJECTED, why)
    if error.reason is Reason.TIMEOUT:
        return ProviderError(Fault.TIMEOUT)
    if error.reason is Reason.TOO_MANY_REDIRECTS:
        return ProviderError(Fault.UNAVAILABLE, "it redirects, and no redirect is followed")
    return ProviderError(Fault.UNAVAILABLE, error.reason.sentence)
