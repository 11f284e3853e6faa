import re

from tests.rig.providers.fake import BAIT, Fake, as_json, dated, present, require

DAY = r"\d\d?/\d\d?/\d{4}"


class FakeSerpApi(Fake):
    def routes(self):
        return {"GET /search": self.search, "GET /search.json": self.search}

    def admits(self, call):
        return call.fields.get("api_key") in self.keys

    def error(self, status, text=BAIT):
        return as_json({"error": text}, status)

    def quota(self):
        return self.error(429, f"Your account has run out of searches. {BAIT}")

    def malformed(self):
        return as_json({"search_metadata": {"status": "Success"}, "organic_results": BAIT})

    def down(self):
        return as_json({"search_metadata": {"status": "Error"}, "error": BAIT}, 503)

    def search(self, call):
        fields = call.fields
        require(fields.get("q") and fields.get("engine") == "google", "q or engine")
        require(fields.get("gl") not in ("eu", "zz"), "Unsupported country")
        if "tbs" in fields:
            require(
                re.fullmatch(f"qdr:[dwmy]|cdr:1,cd_min:{DAY},cd_max:{DAY}", fields["tbs"]), "tbs"
            )
        start = int(fields.get("start", 0))
        body = {"search_metadata": {"status": "Success"}}
        if not (hits := self.hits[start : start + 10]):
            return body | {"error": "Google hasn't returned any results for this query."}
        body["organic_results"] = [
            present(
                link=hit["url"],
                title=hit.get("title", ""),
                snippet=hit.get("snippet"),
                date=dated(hit, "%b %d, %Y"),
            )
            for hit in hits
        ]
        if self.hits[start + 10 :]:
            body["serpapi_pagination"] = {"next": "https://elsewhere.example/never-followed"}
        return body
