from querit.utils import Country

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


class FakeQuerit(Fake):
    """How the real one says that credit is spent is unknown. This one says it under status 200."""

    key_header = "authorization"

    def routes(self):
        return {"POST /v1/search": self.search}

    def error(self, status, text=BAIT):
        return as_json({"error_code": status, "error_msg": text}, status)

    def quota(self):
        return as_json({"error_code": 402, "error_msg": BAIT})

    def search(self, call):
        body, filters = call.fields, call.fields.get("filters", {})
        only(body, "query count filters")
        only(filters, "sites timeRange languages geo")
        require(0 < len(body["query"]) <= 1000 and 1 <= body["count"] <= 20, "query or count")
        require_days(filters.get("timeRange", {}).get("date"))
        countries = filters.get("geo", {}).get("countries", {}).get("include", [])
        require(set(countries) <= {country.value for country in Country}, "countries")
        results = [
            present(
                url=hit["url"],
                title=hit.get("title"),
                snippet=hit.get("snippet"),
                page_time=dated(hit, lambda moment: int(moment.timestamp())),
            )
            for hit in self.page_of_hits(body["count"])
        ]
        found = {"results": {"result": results}} if results else {}
        return {"error_code": 200, "error_msg": "", "search_id": 2**63 + 1} | found
