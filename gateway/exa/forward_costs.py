"""What a forwarded request costs at our prices, judged by Exa's reply."""

from gateway.accounts.money import Cost, Prices
from gateway.exa.listing import content_options
from gateway.exa.requests import (
    ContentOptions,
    ContentsRequest,
    Json,
    Listing,
    Request,
    SearchRequest,
)
from gateway.exa.scrub import pages_in
from gateway.exa.search import price_kind
from gateway.exa.wishes import DEFAULT_RESULTS

_WHOLE_PAGE: Json = {"text": True, "highlights": True, "summary": True}


def most_for(prices: Prices, asked: Request) -> Cost:
    if not isinstance(asked, ContentsRequest | Listing):
        return prices.answer
    count = (
        asked.num_results or DEFAULT_RESULTS
        if isinstance(asked, Listing)
        else len(asked.urls or asked.ids or ())
    )
    subpages = [_WHOLE_PAGE] * (_options(asked).subpages or 0)
    return cost_of(prices, asked, [_WHOLE_PAGE | {"subpages": subpages}] * count)


def cost_of(prices: Prices, asked: Request, results: list[Json]) -> Cost:
    if not isinstance(asked, ContentsRequest | Listing):
        return prices.answer
    options, pages = _options(asked), pages_in({"results": results})
    text, highlights, summary = (
        sum(bool(page.get(name)) for page in pages) if getattr(options, name) else 0
        for name in _WHOLE_PAGE
    )
    reads = isinstance(asked, ContentsRequest) or options.extras or options.subpages
    if reads and not (options.text or options.highlights or options.summary):
        text = sum("error" not in page for page in pages)  # a page that is read is never free
    cost = prices.contents(text, highlights, summary)
    if isinstance(asked, ContentsRequest):
        return cost
    kind = price_kind(asked) if isinstance(asked, SearchRequest) else "similar"
    return cost.plus(prices.search(kind, len(results)))


def _options(asked: ContentsRequest | Listing) -> ContentOptions:
    return asked if isinstance(asked, ContentsRequest) else content_options(asked)
