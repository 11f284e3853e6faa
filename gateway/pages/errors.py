"""Why a page could not be read, under the tags that Exa's clients know."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Coroutine
from typing import ParamSpec, TypeVar

from gateway.extract.document import Document
from policy import Reason
from policy.net.errors import EgressError, Refused

_P = ParamSpec("_P")
_T = TypeVar("_T")

_TAGS = {
    Reason.INVALID_URL: "UNSUPPORTED_URL",
    Reason.UNSUPPORTED_SCHEME: "UNSUPPORTED_URL",
    Reason.AUDIT_UNAVAILABLE: "SERVICE_OVERLOADED",
    Reason.TIMEOUT: "CRAWL_TIMEOUT",
    Reason.TOO_LARGE: "CONTENT_TOO_LARGE",
}


class PageError(Exception):
    def __init__(
        self, tag: str, message: str, *, status: int | None = None, reason: Reason | None = None
    ) -> None:
        super().__init__(message)
        self.tag, self.status, self.reason = tag, status, reason
        self.hidden_characters = 0
        self.refused = False
        """We said no, so nothing else may supply the page."""

    @staticmethod
    def of(error: EgressError, *, hurried: bool = False) -> "PageError":
        """`hurried` if the caller's own deadline has passed."""
        tag = "CRAWL_UNKNOWN_ERROR"
        if isinstance(error, Refused):
            tag = "RATE_LIMIT_EXCEEDED" if error.is_limit else "BLOCKED_DESTINATION"
        tag = _TAGS.get(error.reason, tag)
        if hurried and error.reason is Reason.TIMEOUT:
            tag = "CRAWL_LIVECRAWL_TIMEOUT"
        named = PageError(tag, str(error), reason=error.reason)
        named.refused = isinstance(error, Refused)
        return named

    @staticmethod
    def for_status(status: int) -> "PageError":
        tag = "CRAWL_NOT_FOUND" if status == 404 else f"CRAWL_HTTP_{status}"
        return PageError(tag, f"The site answered with status {status}.", status=status)


class ScriptShell(PageError):
    def __init__(
        self, message: str = "The page shows its content only by running scripts."
    ) -> None:
        super().__init__("SOURCE_NOT_AVAILABLE", message)


def refuse_what_is_no_page(document: Document) -> Document:
    if document.kind in ("blocked", "shell") or not document.text:
        raise _why_it_is_no_page(document)
    return document


def _why_it_is_no_page(document: Document) -> PageError:
    if document.kind == "blocked":
        error = PageError("SOURCE_NOT_AVAILABLE", "The site sent a block or challenge page.")
    elif document.kind == "shell":
        error = ScriptShell()
    else:
        error = PageError(
            "CRAWL_EMPTY_CONTENT", "The page has no visible text of the kind asked for."
        )
    error.hidden_characters = document.hidden_characters
    return error


def without_tracebacks(
    work: Callable[_P, Awaitable[_T]],
) -> Callable[_P, Coroutine[object, object, _T]]:
    """Failures are kept as results, or in cycles, and their frames would keep whole bodies."""

    @functools.wraps(work)
    async def wrapper(*arguments: _P.args, **options: _P.kwargs) -> _T:
        try:
            return await work(*arguments, **options)
        except (PageError, EgressError, asyncio.CancelledError) as error:
            _forget_frames(error)
            raise

    return wrapper


def _forget_frames(error: BaseException | None) -> None:
    if error and error.__traceback__:
        error.__traceback__ = None
        _forget_frames(error.__cause__)
        _forget_frames(error.__context__)
