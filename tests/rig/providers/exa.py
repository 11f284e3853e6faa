import json

from tests.rig.providers.fake import BAIT, Fake, as_json, dated, present, require

TAGS = {
    400: "INVALID_REQUEST_BODY",
    401: "INVALID_API_KEY",
    402: "NO_MORE_CREDITS",
    429: "RATE_LIMIT_EXCEEDED",
}
ENVELOPE = {"requestId": "0" * 32, "costDollars": {"total": 0.007}}


class FakeExa(Fake):
    def routes(self):
        return {
            "POST /search": self.search,
            "POST /contents": self.contents,
            "POST /answer": self.answers,
        }

    def error(self, status, text=BAIT, tag=None, **headers):
        body = {"requestId": "0" * 32, "error": text, "tag": tag or TAGS[status]}
        return as_json(body, status, **headers)

    def rate_limit(self):
        return self.error(429, Retry_After=self.retry_after)

    def search(self, call):
        body = call.fields
        count, category = body.get("numResults") or 10, body.get("category")
        require(body.get("query") and 1 <= count <= 100, "query or numResults")
        require(len(body.get("objective") or "") <= 4096, "objective")
        for name in ("includeDomains", "excludeDomains"):
            require(len(body.get(name) or []) <= 1200, name)
        has_dates = body.get("startPublishedDate") or body.get("endPublishedDate")
        require(not (has_dates and category in ("company", "people")), "dates")
        require(not (body.get("excludeDomains") and category == "people"), "excludeDomains")
        contents = body.get("contents") or {}
        return ENVELOPE | {
            "results": [self._result(hit, contents) for hit in self.page_of_hits(count)]
        }

    def contents(self, call):
        urls = call.fields.get("urls") or call.fields.get("ids") or []
        require(1 <= len(urls) <= 100 and all(len(url) <= 2048 for url in urls), "urls")
        require(-1 <= call.fields.get("maxAgeHours", 0) <= 720, "maxAgeHours")
        found, missing = self.read(urls)
        failure = {"status": "error", "error": {"tag": "CRAWL_NOT_FOUND", "httpStatusCode": 404}}
        return ENVELOPE | {
            "results": [
                {"id": url, "url": url, "title": "A page", "text": text} for url, text in found
            ],
            "statuses": [{"id": url, "status": "success"} for url, _ in found]
            + [{"id": url} | failure for url in missing],
        }

    def answers(self, call):
        body = call.fields
        require(body.get("query"), "query")
        require(body.get("model", "exa") in ("exa", "exa-fast", "exa-pro", "exa-research"), "model")
        answer = json.loads(self.answer) if body.get("outputSchema") else self.answer
        return ENVELOPE | {
            "answer": answer,
            "citations": [self._result(hit, {}) for hit in self.hits],
        }

    def _result(self, hit, contents):
        return present(
            id=hit["url"],
            url=hit["url"],
            title=hit.get("title", ""),
            publishedDate=dated(hit, "%Y-%m-%dT%H:%M:%S.000Z"),
            image=hit.get("image"),
            highlights=[hit.get("snippet", "")] if contents.get("highlights") else None,
            text=self.pages.get(hit["url"]) if contents.get("text") else None,
        )
