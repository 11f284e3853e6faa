import re

from tests.rig.providers.fake import BAIT, Fake, as_json, only, require

RUN = "v1_ChdAbC-123"
SUGGESTIONS = '<div class="chip">tide tables</div>'
TYPE = "type.googleapis.com/google.rpc."


class FakeGemini(Fake):
    """A research run gives each of `statuses` in turn, and stays at the last."""

    key_header = "x-goog-api-key"

    def __init__(self, site):
        super().__init__(site)
        self.models = {"gemini-3.8-flash", "gemini-2.5-flash"}
        self.finish_reason = "STOP"
        self.run_id, self.statuses = RUN, ["completed"]
        self.started = self.cancelled = 0

    def routes(self):
        generate = {
            f"POST /v1beta/models/{model}:generateContent": self.generate for model in self.models
        }
        return generate | {
            "POST /v1beta/interactions": self.start,
            f"GET /v1beta/interactions/{RUN}": self.poll,
            f"POST /v1beta/interactions/{RUN}/cancel": self.cancel,
        }

    def error(self, status, text=BAIT, details=()):
        name = "RESOURCE_EXHAUSTED" if status == 429 else "INVALID_ARGUMENT"
        error = {"code": status, "message": text, "status": name, "details": details}
        return as_json({"error": error}, status)

    def bad_key(self):
        return self.error(400, details=[{"@type": f"{TYPE}ErrorInfo", "reason": "API_KEY_INVALID"}])

    def quota(self):
        return self._exhausted("GenerateRequestsPerDayPerProjectPerModel")

    def rate_limit(self):
        return self._exhausted("GenerateRequestsPerMinutePerProjectPerModel")

    def malformed(self):
        return as_json({"candidates": BAIT})

    def generate(self, call):
        body = call.fields
        only(body, "contents tools systemInstruction generationConfig")
        require(body["contents"][0]["parts"][0]["text"], "contents")
        has_schema = "responseJsonSchema" in body.get("generationConfig", {})
        require(not (has_schema and re.search(r"gemini-[12]", call.path)), "a schema with a tool")
        parts = [
            {"text": "Let me think.", "thought": True},
            {"text": self.answer[:2]},
            {"text": self.answer[2:]},
        ]
        candidate = {
            "content": {"role": "model", "parts": parts},
            "finishReason": self.finish_reason,
        }
        if self.hits and {"googleSearch": {}} in body.get("tools", []):
            segment = {"endIndex": len(self.answer.encode()), "text": self.answer}
            candidate["groundingMetadata"] = {
                "groundingChunks": [
                    {"web": {"uri": hit["url"], "title": hit.get("title", "")}} for hit in self.hits
                ],
                "groundingSupports": [{"segment": segment, "groundingChunkIndices": [0]}],
                "searchEntryPoint": {"renderedContent": SUGGESTIONS},
            }
        return {"candidates": [candidate]}

    def start(self, call):
        only(call.fields, "agent input background")
        require(call.fields["agent"].startswith("deep-research") and call.fields["input"], "agent")
        require(call.fields.get("background") is True, "background")
        self.started += 1
        return {"id": self.run_id, "status": "in_progress"}

    def poll(self, call):
        status = self.statuses.pop(0) if len(self.statuses) > 1 else self.statuses[0]
        if status == "down":
            return self.down()
        report = {"type": "text", "text": self.answer[2:], "annotations": self.url_citations() * 2}
        steps = [
            {"type": "model_output", "content": [{"type": "text", "text": "I will look."}]},
            {"type": "google_search_call", "id": "c1", "arguments": {"queries": ["tides"]}},
            {"type": "model_output", "content": [{"type": "text", "text": self.answer[:2]}]},
            {"type": "thought", "signature": "c2ln"},
            {"type": "model_output", "content": [report]},
            {"type": "model_output", "content": [{"type": "image", "data": "AAAA"}]},
        ]
        return {"id": RUN, "status": status, "steps": steps}

    def cancel(self, call):
        self.cancelled += 1
        return {"id": RUN, "status": "cancelled"}

    def _exhausted(self, quota):
        violation = {"@type": f"{TYPE}QuotaFailure", "violations": [{"quotaId": quota}]}
        wait = {"@type": f"{TYPE}RetryInfo", "retryDelay": f"{self.retry_after}s"}
        return self.error(429, details=[violation, wait])
