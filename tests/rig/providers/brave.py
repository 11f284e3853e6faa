import html

from tests.rig.providers.fake import (
    BAIT,
    Fake,
    as_json,
    dated,
    only,
    present,
    require,
    require_days,
)

COUNTRIES = (
    "ALL AR AU AT BE BR CA CL DK FI FR DE HK IN ID IT JP KR MY MX NL NZ NO CN PL PT PH RU SA ZA ES "
    "SE CH TW TR GB US"
)


class FakeBrave(Fake):
    """An image search gives each hit's `image`, or one made up from its URL."""

    key_header = "x-subscription-token"

    def routes(self):
        return {
            f"GET /res/v1/{index}/search": getattr(self, index)
            for index in ("web", "news", "images")
        }

    def error(self, status, code, **headers):
        error = {"status": status, "code": code, "detail": BAIT, "meta": {}}
        return as_json({"type": "ErrorResponse", "error": error}, status, **headers)

    def bad_key(self):
        return self.error(422, "SUBSCRIPTION_TOKEN_INVALID")

    def invalid(self, problem):
        return self.error(422, "VALIDATION")

    def quota(self):
        return self.error(429, "QUOTA_LIMITED", X_RateLimit_Reset="1, 1419704")

    def rate_limit(self):
        return self.error(429, "RATE_LIMITED", X_RateLimit_Reset=f"{self.retry_after}, 1419704")

    def malformed(self):
        return as_json({"type": "search", "web": {"results": BAIT}})

    def web(self, call):
        hits, more = self._page(call.fields, 20, "offset freshness text_decorations result_filter")
        body = {"type": "search", "query": {"more_results_available": more}}
        return body | ({"web": {"results": [_result(hit) for hit in hits]}} if hits else {})

    def news(self, call):
        hits, _ = self._page(call.fields, 50, "offset freshness")
        return {"type": "news", "query": {}, "results": [_result(hit) for hit in hits]}

    def images(self, call):
        hits, _ = self._page(call.fields, 200, "")
        require(call.fields.get("safesearch") != "moderate", "safesearch")
        results = [
            {
                "url": hit["url"],
                "title": hit.get("title", ""),
                "properties": {"url": hit.get("image", f"{hit['url']}.jpg")},
            }
            for hit in hits
        ]
        return {"type": "images", "query": {}, "results": results}

    def _page(self, fields, max_count, own_fields):
        only(fields, f"q count country search_lang safesearch {own_fields}")
        text, count, offset = (
            fields.get("q", ""),
            int(fields.get("count", 20)),
            int(fields.get("offset", 0)),
        )
        require(0 < len(text) <= 400 and len(text.split()) <= 50, "q")
        require(1 <= count <= max_count and 0 <= offset <= 9, "count or offset")
        require(fields.get("country", "US") in COUNTRIES.split(), "country")
        require_days(fields.get("freshness"))
        return self.page_of_hits(count, offset), bool(self.page_of_hits(count, offset + 1))


def _result(hit):
    return present(
        url=hit["url"],
        title=hit.get("title", ""),
        description=html.escape(hit.get("snippet", "")),
        page_age=dated(hit, "%Y-%m-%dT%H:%M:%S"),
        age=dated(hit, "%B %d, %Y"),
    )
