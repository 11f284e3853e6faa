"""Why a page could not be read, under the tags that Exa's clients know."""

from gateway.extract.document import Document
from policy import Reason
from policy.net.errors import EgressError, Refused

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

    def about(self, document: Document) -> PageError:
        self.hidden_characters = document.hidden_characters
        return self

    @staticmethod
    def of(error: EgressError, *, hurried: bool = False) -> PageError:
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
    def for_status(status: int) -> PageError:
        tag = "CRAWL_NOT_FOUND" if status == 404 else f"CRAWL_HTTP_{status}"
        return PageError(tag, f"The site answered with status {status}.", status=status)


class ScriptShell(PageError):
    def __init__(
        self, message: str = "The page shows its content only by running scripts."
    ) -> None:
        super().__init__("SOURCE_NOT_AVAILABLE", message)


def refuse_what_is_no_page(document: Document) -> Document:
    if document.kind == "blocked":
        message = "The site sent a block or challenge page."
        raise PageError("SOURCE_NOT_AVAILABLE", message).about(document)
    if document.kind == "shell":
        raise ScriptShell().about(document)
    if not document.text:
        message = "The page has no visible text of the kind asked for."
        raise PageError("CRAWL_EMPTY_CONTENT", message).about(document)
    return document
