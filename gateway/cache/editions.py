"""A copy's extracted documents: one for each extractor and each set of options."""

import functools
import hashlib
import sys
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import gateway.extract
from gateway.extract.document import Document, Options

_LIBRARIES = (
    "firecrawl-anydoc",
    "html-to-markdown",
    "pdfplumber",
    "pypdfium2",
    "selectolax",
    "w3lib",
)
_OVERHEAD_BYTES = 1000


@functools.cache
def extractor_version() -> str:
    """A hash of the extractor itself, so that nobody has to remember to raise a number."""
    digest = hashlib.sha256(" ".join(map(metadata.version, _LIBRARIES)).encode())
    for path in sorted(Path(gateway.extract.__file__).parent.rglob("*")):
        if path.suffix in (".py", ".npz"):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@functools.lru_cache(maxsize=256)
def variant_of(options: Options) -> str:
    """The length is left out: a longer text serves for any shorter one."""
    sections = (sorted({*each}) for each in (options.include_sections, options.exclude_sections))
    shape = options.verbosity, *map(",".join, sections), options.html_tags, options.extras
    return " ".join(map(str, (extractor_version(), *shape)))


class Edition(NamedTuple):
    document: Document
    max_characters: int | None

    def cut_to(self, max_characters: int | None) -> Document | None:
        """None if it was cut shorter than that."""
        document = self.document
        if document.truncated and (max_characters or sys.maxsize) > (
            self.max_characters or sys.maxsize
        ):
            return None
        return shortened(document, max_characters)

    @property
    def size(self) -> int:
        """Roughly, in memory."""
        document = self.document
        pairs = (*document.links, *document.images, *document.code_blocks)
        extras = sum(len(one) + len(other) + 200 for one, other in pairs) if pairs else 0
        return sys.getsizeof(document.text) + extras + _OVERHEAD_BYTES


def shortened(document: Document, max_characters: int | None) -> Document:
    if max_characters is None or len(document.text) <= max_characters:
        return document
    return document._replace(text=document.text[:max_characters], truncated=True)
