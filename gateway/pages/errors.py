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


def refuse_what_is_no_page(document: Document) -> Document:
    if document.kind == "blocked":
        error = PageError("SOURCE_NOT_AVAILABLE", "The site sent a block or challenge page.")
    elif document.kind == "shell":
        message = "The page shows its content only by running scripts, which are not run here."
        error = PageError("SOURCE_NOT_AVAILABLE", message)
    elif not document.text:
        error = PageError(
            "CRAWL_EMPTY_CONTENT", "The page has no visible text of the kind asked for."
        )
    else:
        return document
    error.hidden_characters = document.hidden_characters
    raise error
