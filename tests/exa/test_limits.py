"""The limits of `docs/limits.md` that the API itself enforces."""

from tests.exa.conftest import TIDES, codes
from tests.rig.servers import reply


def test_one_request_keeps_a_bounded_amount_of_text(world):
    text = f"{TIDES}\n\n" * 25_000
    one, other = world.publish(*[reply(text.encode(), Content_Type="text/plain")] * 2)
    body = world.post("/contents", urls=[one] * 100)
    assert {(len(each["text"]), each["truncated"]) for each in body["results"]} == {(100_000, True)}
    assert codes(body) == [("PARTIAL_RESULTS", "")]
    assert codes(world.post("/contents", urls=[one] * 50, text=False)) == []
    assert codes(world.post("/contents", urls=[one, other] * 50, text=False)) == [
        ("PARTIAL_RESULTS", "")
    ]
    error = world.post("/contents", 400, urls=[one] * 100, subpages=2)
    assert error["tag"] == "SUBPAGES_LIMIT_EXCEEDED"
