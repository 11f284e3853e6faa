from tests.rig.providers.fake import BAIT, Fake, as_json, dated, only, present, require, require_day


class FakeSeltz(Fake):
    """The real one's errors are unknown, so these have the usual statuses."""

    def __init__(self, site):
        super().__init__(site)
        self.scopes = {"web", "news", "wikipedia", "people", "companies", "financial-reports"}

    def routes(self):
        return {"POST /v1/search": self.search}

    def error(self, status, text=BAIT):
        return as_json({"error": {"message": text}}, status)

    def search(self, call):
        body = call.fields
        only(
            body,
            "query max_results include_domains exclude_domains from_date to_date tier scope fields",
        )
        require(body.get("query") and body.get("tier", "pro") in ("base", "pro"), "query or tier")
        require_day(body.get("from_date"))
        require_day(body.get("to_date"))
        if body.get("scope", "web") not in self.scopes:
            return self.error(404)
        wanted = body.get("fields", {"content": True})
        documents = [
            present(
                url=hit["url"],
                published_date=dated(hit, "%Y-%m-%dT%H:%M:%SZ"),
                content=hit.get("snippet") if wanted.get("content") else None,
                snippets=[{"text": hit.get("snippet", "")}] if wanted.get("snippets") else None,
            )
            for hit in self.page_of_hits(body.get("max_results", 10))
        ]
        return present(request_id="r1", documents=documents or None)
