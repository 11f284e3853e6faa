from tests.rig.providers.fake import BAIT, Fake, as_json, dated, only, require, require_day


class FakeParallel(Fake):
    def __init__(self, site):
        super().__init__(site)
        self.status, self.warnings = "completed", None

    def routes(self):
        return {
            "POST /v1/search": self.search,
            "POST /v1/extract": self.extract,
            "POST /v1/responses": self.respond,
        }

    def admits(self, call):
        bearer = call.headers.get("authorization", "").removeprefix("Bearer ")
        return super().admits(call) or (call.path == "/v1/responses" and bearer in self.keys)

    def error(self, status, text=BAIT):
        return as_json({"type": "error", "error": {"ref_id": "r1", "message": text}}, status)

    def bad_key(self):
        return as_json({"code": 16, "message": BAIT}, 401)

    def invalid(self, problem):
        return self.error(422, f"{problem}. {BAIT}")

    def search(self, call):
        body, settings = call.fields, call.fields.get("advanced_settings", {})
        sources, count = settings.get("source_policy", {}), settings.get("max_results", 10)
        only(body, "search_queries objective mode max_chars_total advanced_settings")
        only(settings, "max_results location excerpt_settings source_policy fetch_policy")
        only(sources, "include_domains exclude_domains after_date")
        queries = body.get("search_queries")
        require(queries and all(0 < len(text) <= 200 for text in queries), "search_queries")
        require(len(body.get("objective", "")) <= 5000 and 1 <= count <= 20, "objective or count")
        hosts = sources.get("include_domains", []) + sources.get("exclude_domains", [])
        require(len(hosts) <= 200, "source_policy")
        require_day(sources.get("after_date"))
        results = [
            {
                "url": hit["url"],
                "title": hit.get("title"),
                "excerpts": [hit.get("snippet", "")],
                "publish_date": dated(hit, "%Y-%m-%d"),
            }
            for hit in self.page_of_hits(count)
        ]
        return {"search_id": "s1", "session_id": "s", "results": results, "warnings": self.warnings}

    def extract(self, call):
        urls, settings = call.fields["urls"], call.fields.get("advanced_settings", {})
        require(1 <= len(urls) <= 20, "urls")
        require(settings.get("fetch_policy", {}).get("max_age_seconds", 600) >= 600, "max_age")
        found, missing = self.read(urls)
        in_full = settings.get("full_content")
        return {
            "extract_id": "e1",
            "session_id": "s",
            "results": [
                {
                    "url": url,
                    "title": "A page",
                    "excerpts": [text[:3]],
                    "full_content": text if in_full else None,
                }
                for url, text in found
            ],
            "errors": [
                {"url": url, "error_type": "fetch_error", "http_status_code": 404, "content": BAIT}
                for url in missing
            ],
        }

    def respond(self, call):
        body = call.fields
        require(body.get("model") == "parallel", "model")
        require(0 < len(body["input"] + body.get("instructions", "")) <= 20_000, "input")
        require(
            body.get("reasoning", {}).get("effort", "low") in ("low", "medium", "high"), "effort"
        )
        part = {"type": "output_text", "text": self.answer, "annotations": self.url_citations() * 2}
        output = [
            {"type": "web_search_call", "id": "w1", "status": "completed"},
            {
                "type": "message",
                "id": "m1",
                "role": "assistant",
                "status": self.status,
                "content": [part],
            },
        ]
        return {"id": "r1", "object": "response", "status": self.status, "output": output}
