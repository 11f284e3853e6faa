"""Why a page could not be read, under the tags that Exa's clients know."""

from gateway.extract.document import Document
from policy import Reason


class PageError(Exception):
    def __init__(
        self, tag: str, message: str, *, status: int | None = None, reason: Reason | None = None
    ) -> None:
        super().__init__(message)
        self.tag, self.status, self.reason = tag, status, reason
        self.hidden_characters = 0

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
    if document.kind == "blocked":
        error = PageError("SOURCE_NOT_AVAILABLE", "The site sent a block or challenge page.")
    elif document.kind == "shell":
        error = ScriptShell()
    elif not document.text:
        error = PageError(
            "CRAWL_EMPTY_CONTENT", "The page has no visible text of the kind asked for."
        )
    else:
        return document
    error.hidden_characters = document.hidden_characters
    raise error
