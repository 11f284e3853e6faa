"""What an operator's own endpoint opens. Pure decisions: nothing here is contacted."""

import pytest

from policy import Address, Destination
from policy.grant import EndpointGrant

PUBLIC, PRIVATE, LOOPBACK = "11.0.0.1", "10.2.0.5", "127.0.0.1"
MODEL = Destination.parse("model.test:8000")


@pytest.mark.parametrize(
    ("reach", "answers", "reason"),
    [
        ("anywhere", [PUBLIC, PRIVATE], "allowed"),
        ("private", [PRIVATE, LOOPBACK], "allowed"),
        ("private", [PRIVATE, PUBLIC], "too_far"),
        ("loopback", [LOOPBACK, "::1"], "allowed"),
        ("loopback", [LOOPBACK, PRIVATE], "too_far"),
        ("loopback", ["126.0.0.1"], "too_far"),
        ("loopback", ["169.254.169.254"], "metadata"),
    ],
)
def test_every_answer_must_be_within_reach(reach, answers, reason):
    grant = EndpointGrant("model", MODEL, reach=reach)
    assert grant.decide(MODEL, [*map(Address.parse, answers)]).reason == reason


@pytest.mark.parametrize("host", ["model.test", PUBLIC, PRIVATE, "[64:ff9b::b00:1]"])
def test_a_grant_opens_one_host_and_port(host):
    grant = EndpointGrant("model", Destination.parse(host, 8000))
    asked = [f"{host}:8000", f"{host}:80", "other.test:8000", "11.0.0.2:8000"]
    assert [grant.check(f"http://{each}/").passes for each in asked] == [True, False, False, False]
