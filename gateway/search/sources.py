"""A page's source, for the callers that ask for it as it is."""

import asyncio

from msgspec.structs import replace

from gateway.pages.errors import PageError
from gateway.search.billing import billed
from gateway.search.catalog import NATIVE
from gateway.search.errors import FeatureDisabled
from gateway.search.inquiry import Inquiry
from gateway.search.routing import seats_of

_SNIFFED_CHARACTERS = 8192


async def read_source(inquiry: Inquiry, url: str) -> tuple[str, str]:
    """Where it ended up, and its source, at the price of a page. Raises `PageError`."""
    price = inquiry.desk.till.prices.contents(1)
    async with billed(inquiry, {}, price):
        source = await source_of(inquiry, url)
        inquiry.cost = price
    return source


async def source_of(inquiry: Inquiry, url: str) -> tuple[str, str]:
    from gateway.extract.decoding import decoded

    if not any(seat.name == NATIVE for seat in seats_of(inquiry, "contents")):
        raise FeatureDisabled('Only "native" in roles.contents can give the source of a page.')
    caller = replace(inquiry.caller, via="fetch", scope="contents")
    body, final_url, content_type = await inquiry.desk.reader.source(url, caller)
    text = await asyncio.to_thread(decoded, body, content_type)
    if "\0" in text[:_SNIFFED_CHARACTERS] or body.startswith(b"%PDF-"):
        raise PageError("UNSUPPORTED_DOCUMENT", "It is not text, so it has no source to show.")
    return final_url, text
