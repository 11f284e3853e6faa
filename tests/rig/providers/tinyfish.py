from tests.rig.providers.fake import BAIT, Fake, as_json, dated, present, require, require_day


class FakeTinyFish(Fake):
    """`redirects` maps a URL in `pages` to where its fetch ends."""

    def __init__(self, site):
        super().__init__(site)
        self.redirects = {}

    def routes(self):
        return {"GET /v1/search": self.search, "POST /v1/fetch": self.fetch}

    def error(self, status, text=BAIT):
        return as_json({"error": {"code": f"E{status}", "message": text, "details": None}}, status)

    def search(self, call):
        fields, page = call.fields, int(call.fields.get("page", 0))
        require(fields.get("query", "").strip() and 0 <= page <= 10, "query or page")
        require(0 < len(fields.get("purpose", "-").strip()) <= 2000, "purpose")
        require(
            fields.get("domain_type", "web") in ("web", "news", "research_paper"), "domain_type"
        )
        require_day(fields.get("after_date"))
        require_day(fields.get("before_date"))
        results = [
            present(
                position=position,
                site_name="A site",
                url=hit["url"],
                title=hit.get("title", ""),
                snippet=hit.get("snippet", ""),
                date=dated(hit, "%b %d, %Y"),
            )
            for position, hit in enumerate(self.page_of_hits(10, page), 1)
        ]
        return {
            "query": fields["query"],
            "results": results,
            "total_results": len(results),
            "page": page,
        }

    def fetch(self, call):
        body = call.fields
        require(1 <= len(body["urls"]) <= 10 and body.get("ttl", 0) >= 0, "urls or ttl")
        require(1 <= body.get("per_url_timeout_ms", 1) <= 110_000, "per_url_timeout_ms")
        found, missing = self.read(body["urls"])
        page = {"title": "A page", "format": body.get("format", "markdown")}
        return {
            "results": [
                page | {"url": url, "final_url": self.redirects.get(url, url), "text": text}
                for url, text in found
            ],
            "errors": [{"url": url, "error": "page_not_found"} for url in missing],
        }
