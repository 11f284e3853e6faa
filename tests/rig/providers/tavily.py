from tests.rig.providers.fake import BAIT, Fake, as_json, dated, present, require, require_day


class FakeTavily(Fake):
    key_header = "authorization"

    def routes(self):
        return {"POST /search": self.search, "POST /extract": self.extract}

    def admits(self, call):
        return _is_keyless(call) or super().admits(call)

    def error(self, status, text=BAIT, **headers):
        return as_json({"detail": {"error": text}}, status, **headers)

    def quota(self):
        return _keyless_limit("day", 40_000) if _is_keyless(self.calls[-1]) else self.error(432)

    def rate_limit(self):
        if _is_keyless(self.calls[-1]):
            return _keyless_limit("minute", self.retry_after)
        return self.error(429, Retry_After=self.retry_after)

    def search(self, call):
        body = call.fields
        count, is_news = body.get("max_results", 5), body.get("topic") == "news"
        require(0 < len(body.get("query", "")) <= 400 and count <= 20, "query or max_results")
        require(len(body.get("include_domains", [])) <= 300, "include_domains")
        require(len(body.get("exclude_domains", [])) <= 150, "exclude_domains")
        require_day(body.get("start_date"))
        require_day(body.get("end_date"))
        if country := body.get("country"):
            require(country.islower() and len(country) > 2, "country is a name")
            require(not is_news and "fast" not in body.get("search_depth", ""), "country")
        with_dates = is_news or body.get("include_published_date")
        results = [
            present(
                url=hit["url"],
                title=hit.get("title", ""),
                content=hit.get("snippet", ""),
                score=0.9,
                published_date=dated(hit, "%a, %d %b %Y %H:%M:%S GMT") if with_dates else None,
            )
            for hit in self.page_of_hits(count)
        ]
        return {"query": body["query"], "results": results}

    def extract(self, call):
        require(1 <= len(call.fields["urls"]) <= 20, "urls")
        found, missing = self.read(call.fields["urls"])
        return {
            "results": [
                {"url": url, "title": "A page", "raw_content": text} for url, text in found
            ],
            "failed_results": [{"url": url, "error": BAIT} for url in missing],
        }


def _is_keyless(call):
    return (
        call.headers.get("x-tavily-access-mode") == "keyless"
        and "authorization" not in call.headers
    )


def _keyless_limit(window, seconds):
    error = {"code": "limit_reached", "message": BAIT, "next_actions": [BAIT]}
    return as_json({"error": error | {"window": window, "retry_after_seconds": seconds}}, 429)
