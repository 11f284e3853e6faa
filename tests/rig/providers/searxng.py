import re

from tests.rig.providers.fake import BAIT, Fake, as_json, dated, require
from tests.rig.servers import redirect, reply

ANSWERER = re.compile(r"(min|max|avg|sum|prod|range)( [\d.]+)+|random (string|int|float|color)")


class FakeSearxng(Fake):
    """With a proxy in front that lets in callers with no key, unless `needs_key` is set.

    It has no credit to run out of: in the mode `quota`, every engine refuses it.
    """

    key_header = "x-searxng-key"

    def __init__(self, site):
        super().__init__(site)
        self.needs_key = False
        self.engines = {"google", "bing", "duckduckgo", "brave", "yandex"}
        self.failing_engines = set()
        self.steered = False

    def routes(self):
        return {"GET /search": self.search}

    def admits(self, call):
        return super().admits(call) or not (self.needs_key or self.key_header in call.headers)

    def error(self, status, text=BAIT):
        return as_json({"error": text}, status)

    def bad_key(self):
        return reply(f"<h1>Authorization required</h1>{BAIT}".encode(), 401)

    def quota(self):
        refusals = [[engine, "too many requests"] for engine in self.asked["engines"].split(",")]
        return as_json({"results": [], "unresponsive_engines": refusals})

    def rate_limit(self):
        return reply(b"Too Many Requests", 429)

    def search(self, call):
        fields = call.fields
        words, page = fields.get("q", "").split(), int(fields.get("pageno", 1))
        require(words, "No query")
        require(page >= 1 and fields.get("safesearch", "0") in "012", "Invalid value")
        if fields.get("format") != "json":
            return reply(b"<title>SearXNG</title>")
        self.steered |= any(word[0] in "!:<" for word in words)
        if any(word.startswith("!!") and word != "!!" for word in words):
            return redirect("https://elsewhere.example/")
        if ANSWERER.fullmatch(" ".join(words)):
            answers = [{"engine": f"answerer: {words[0]}", "answer": "2"}]
            return {"results": [], "answers": answers, "unresponsive_engines": []}
        asked = set(fields.get("engines", "").split(",")) & self.engines or {"wikipedia"}
        working = asked - self.failing_engines - ({"bing"} if page > 1 else set())
        results = [
            {
                "url": hit["url"],
                "title": hit.get("title", ""),
                "content": hit.get("snippet", ""),
                "publishedDate": dated(hit, "%Y-%m-%dT%H:%M:%S"),
                "engines": sorted(working),
            }
            for hit in (self.page_of_hits(10, page - 1) if working else [])
        ]
        failures = [[engine, "CAPTCHA"] for engine in sorted(asked & self.failing_engines)]
        return {"results": results, "answers": [], "unresponsive_engines": failures}
