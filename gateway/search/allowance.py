"""Bounds the text that one request keeps. A hundred of the largest pages would be gigabytes."""

from gateway.cache.editions import Edition, shortened
from gateway.extract.document import Document

_MAX_BYTES = 128 * 1024 * 1024
_SHORT_PAGE = 100_000


class Allowance:
    def __init__(self, repeats: int = 1) -> None:
        """`repeats` is how often the reply may hold one page."""
        self._bytes_left = _MAX_BYTES // repeats

    def keep(self, document: Document) -> Document:
        """The document itself while there is room, and after that its start, with no extras."""
        size = Edition(document, None).size
        if size <= max(self._bytes_left, _SHORT_PAGE):
            self._bytes_left -= size
            return document
        return shortened(document, _SHORT_PAGE)._replace(links=(), images=(), code_blocks=())
