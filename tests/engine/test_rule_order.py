"""The order in which rules decide. The table is model-labelled from docs/policy.md."""

import pytest

from policy import Address, Destination, Policy, Surroundings, Url

PUBLIC, PRIVATE = "11.0.0.1", "10.2.0.5"
UNASKED = None  # the name must be decided without a lookup
ALL, REPORT = {"allow": ["*"]}, {"mode": "report"}
SWITCH = {"allow_private_networks": True}

# policy, URL, what DNS would answer, verdict, reason, rule
# fmt: off
ORDER = [
    # 1. The never-reachable list.
    (ALL | {"deny": ["metadata.goog"]}, "http://metadata.goog", UNASKED, "deny", "metadata", None),
    ({"allow_private": ["a.test"]}, "http://a.test", ["169.254.169.254"], "deny", "metadata", None),
    (ALL | REPORT, "http://a.test", [PUBLIC, "fe80::1"], "deny", "link_local", None),
    (ALL | SWITCH, "http://a.test", ["0.0.0.0"], "deny", "reserved_address", None),
    (ALL, "http://a.test", [PRIVATE, "169.254.0.1"], "deny", "link_local", None),
    (ALL | REPORT, "http://a.test", ["febf:ffff::1"], "deny", "link_local", None),
    # 2. deny.
    (ALL | {"deny": [".a.test"]}, "http://x.A.test.", UNASKED, "deny", "deny_rule", ".a.test"),
    ({"allow": ["a.test"], "deny": ["*"]}, "http://a.test", UNASKED, "deny", "deny_rule", "*"),
    (REPORT | {"deny": ["a.test"]}, "http://a.test:81", UNASKED, "deny", "deny_rule", "a.test"),
    (ALL | {"deny": ["a.test:80"]}, "https://a.test", [PUBLIC], "allow", "allowed", "*"),
    (ALL | {"deny": ["11.0.0.0/8"]}, "http://a.test", ["12.0.0.1", PUBLIC], "deny", "deny_rule", "11.0.0.0/8"),
    (ALL | {"deny": [PUBLIC]}, "http://a.test", ["64:ff9b::b00:1"], "deny", "deny_rule", PUBLIC),
    (ALL | {"deny": [PUBLIC]}, "http://[::ffff:b00:1]", UNASKED, "deny", "deny_rule", PUBLIC),
    (ALL | {"deny": ["11.0.0.0/8", "12.0.0.1"]}, "http://a.test", [PUBLIC], "deny", "deny_rule", "11.0.0.0/8"),
    (ALL | {"deny": ["0.0.0.0/0"]}, "http://a.test", [PUBLIC], "deny", "deny_rule", "0.0.0.0/0"),
    (ALL | {"deny": [f"{PUBLIC}/32"]}, "http://a.test", [PUBLIC], "deny", "deny_rule", f"{PUBLIC}/32"),
    (ALL | {"deny": ["http://a.test/"]}, "http://a.test/x", UNASKED, "deny", "deny_rule", "http://a.test/"),
    (ALL | {"deny": ["::/0"]}, f"http://{PUBLIC}", UNASKED, "allow", "allowed", "*"),
    (ALL | {"deny": ["::/0"]}, "http://[2a00::1]", UNASKED, "deny", "deny_rule", "::/0"),
    ({"allow_private": ["a.test"], "deny": [PRIVATE]}, "http://a.test", [PRIVATE], "deny", "deny_rule", PRIVATE),
    (SWITCH | {"deny": ["127.0.0.0/8"]}, "http://localhost", UNASKED, "deny", "deny_rule", "127.0.0.0/8"),
    (REPORT | {"deny": [PUBLIC]}, "http://a.test", [PUBLIC], "deny", "deny_rule", PUBLIC),
    # 3. A name is listed before it is looked up.
    ({}, "http://a.test", UNASKED, "deny", "host_not_allowed", None),
    ({"allow": ["a.test"]}, "http://a.test", [PUBLIC], "allow", "allowed", "a.test"),
    ({"allow": ["a.test"]}, "http://x.a.test", UNASKED, "deny", "host_not_allowed", None),
    ({"allow": ["*.a.test"]}, "http://a.test", UNASKED, "deny", "host_not_allowed", None),
    ({"allow": ["*.a.test"]}, "http://y.x.a.test", [PUBLIC], "allow", "allowed", "*.a.test"),
    ({"allow": [".a.test"]}, "http://a.test", [PUBLIC], "allow", "allowed", ".a.test"),
    ({"allow": [".a.test"]}, "http://nota.test", UNASKED, "deny", "host_not_allowed", None),
    ({"allow": [".a.test"]}, "http://a.test.evil.test", UNASKED, "deny", "host_not_allowed", None),
    ({"allow": ["*", ".a.test", "x.a.test"]}, "http://x.a.test", [PUBLIC], "allow", "allowed", "x.a.test"),
    ({"allow": ["BÜCHER.test."]}, "http://xn--bcher-kva.test", [PUBLIC], "allow", "allowed", "BÜCHER.test."),
    ({"allow": ["11.0.0.0/8"]}, "http://a.test", UNASKED, "deny", "host_not_allowed", None),
    ({"allow_private": ["10.0.0.0/8"]}, "http://a.test", UNASKED, "deny", "host_not_allowed", None),
    ({"allow_private": ["10.0.0.0/8:81"]}, "http://a.test:81", UNASKED, "deny", "host_not_allowed", None),
    (SWITCH, "http://a.test", UNASKED, "deny", "host_not_allowed", None),
    ({"allow_private": ["a.test"]}, "http://a.test", [PUBLIC], "allow", "allowed", "a.test"),
    # Ports.
    (ALL, "http://a.test:8080", UNASKED, "deny", "port_not_allowed", None),
    (ALL | {"ports": [8080]}, "http://a.test", UNASKED, "deny", "port_not_allowed", None),
    (ALL | {"ports": "any"}, "http://a.test:22", [PUBLIC], "allow", "allowed", "*"),
    ({"allow": ["a.test:22"]}, "http://a.test:22", [PUBLIC], "allow", "allowed", "a.test:22"),
    ({"allow": ["https://a.test"]}, "http://a.test", UNASKED, "deny", "port_not_allowed", None),
    ({"allow": ["*:22"]}, f"http://{PUBLIC}:22", UNASKED, "allow", "allowed", "*:22"),
    (ALL | {"ports": "any"}, f"http://{PUBLIC}:1", UNASKED, "allow", "allowed", "*"),
    ({"allow_private": ["a.test:81"]}, "http://a.test", UNASKED, "deny", "port_not_allowed", None),
    # 4. Private addresses.
    (ALL, "http://a.test", [PUBLIC, PRIVATE], "deny", "private_address", None),
    ({"allow": ["a.test"]}, "http://a.test", [PRIVATE], "deny", "private_address", None),
    ({"allow": ["0.0.0.0/0"]}, f"http://{PRIVATE}", UNASKED, "deny", "private_address", None),
    ({"allow_private": ["a.test:443"]}, "https://a.test", [PRIVATE], "allow", "allowed", "a.test:443"),
    (ALL | {"allow_private": ["a.test:443"]}, "http://a.test", [PRIVATE], "deny", "private_address", None),
    ({"allow_private": ["a.test"]}, f"http://{PRIVATE}", UNASKED, "deny", "private_address", None),
    ({"allow_private": ["10.2.0.0/16:5432"]}, f"http://{PRIVATE}:5432", UNASKED, "allow", "allowed", "10.2.0.0/16:5432"),
    ({"allow_private": ["10.2.0.0/16:5432"]}, "http://10.3.0.0:5432", UNASKED, "deny", "private_address", None),
    ({"allow_private": ["10.2.0.0/16"]}, f"http://{PRIVATE}:22", UNASKED, "deny", "private_address", None),
    (ALL | {"allow_private": ["10.2.0.0/16:5432"]}, "http://a.test:5432", [PRIVATE], "allow", "allowed", "10.2.0.0/16:5432"),
    (ALL | {"allow_private": ["10.2.0.0/16:5432"]}, "http://a.test:5432", [PRIVATE, PUBLIC], "deny", "port_not_allowed", None),
    ({"allow_private": ["[fd12::/16]:81"]}, "http://[fd12::1]:81", UNASKED, "allow", "allowed", "[fd12::/16]:81"),
    (ALL | SWITCH, "http://a.test", [PRIVATE], "allow", "allowed", "allow_private_networks"),
    (SWITCH, f"http://{PRIVATE}:22", UNASKED, "deny", "private_address", None),
    (ALL, "http://app.localhost", UNASKED, "deny", "private_address", None),
    ({"allow_private": ["localhost:3000"]}, "http://localhost:3000", UNASKED, "allow", "allowed", "localhost:3000"),
    ({"allow_private": ["127.0.0.1:3000"]}, "http://localhost:3000", UNASKED, "allow", "allowed", "127.0.0.1:3000"),
    # 5. Public literals.
    ({"allow": ["a.test"]}, f"http://{PUBLIC}", UNASKED, "deny", "host_not_allowed", None),
    ({"allow": ["11.0.0.0/8", PUBLIC]}, f"http://{PUBLIC}", UNASKED, "allow", "allowed", PUBLIC),
    ({"allow": ["11.0.0.0/8"]}, "http://12.0.0.0", UNASKED, "deny", "host_not_allowed", None),
    (SWITCH | {"allow_private": [PUBLIC]}, f"http://{PUBLIC}", UNASKED, "deny", "host_not_allowed", None),
    # Report mode relaxes `allow` and `ports`, and nothing else.
    (REPORT, "http://a.test", [PUBLIC], "would_deny", "host_not_allowed", None),
    (REPORT | ALL, f"http://{PUBLIC}:22", UNASKED, "would_deny", "port_not_allowed", None),
    (REPORT, f"http://{PUBLIC}", UNASKED, "would_deny", "host_not_allowed", None),
    (REPORT | SWITCH, f"http://{PRIVATE}:22", UNASKED, "would_deny", "private_address", None),
    (REPORT | ALL, "http://a.test", [PUBLIC], "allow", "allowed", "*"),
    (REPORT, "http://a.test", [PRIVATE], "deny", "private_address", None),
    (REPORT, "http://localhost", UNASKED, "deny", "private_address", None),
    (REPORT | {"allow_private": [f"{PRIVATE}:80"]}, f"http://{PRIVATE}:22", UNASKED, "deny", "private_address", None),
    # DNS64 and placeholder DNS.
    (ALL, "http://a.test", ["64:ff9b::b00:1"], "allow", "allowed", "*"),
    (ALL | SWITCH, "http://a.test", ["64:ff9b::a02:5"], "deny", "reserved_address", None),
    (ALL | SWITCH, "http://a.test", ["198.18.0.7"], "deny", "reserved_address", None),
]
# fmt: on


def decide(policy, url, answers):
    destination = Url.parse(url).destination
    decision = policy.decide(destination)
    assert decision.provisional == (answers is not UNASKED)
    return policy.decide(destination, [*map(Address.parse, answers)]) if answers else decision


@pytest.mark.parametrize(("settings", "url", "answers", "verdict", "reason", "rule"), ORDER)
def test_order(settings, url, answers, verdict, reason, rule):
    decision = decide(Policy(**settings), url, answers)
    assert decision[:3] == (verdict, reason, rule)
    assert not decision.provisional
    assert decision.addresses or not decision.passes


@pytest.mark.parametrize(
    ("settings", "url", "answers"),
    [
        row[:3]
        for row in ORDER
        if row[4] in ("host_not_allowed", "port_not_allowed", "private_address")
    ],
)
def test_following_the_remedy_allows_the_destination(settings, url, answers):
    refusal = decide(Policy("ci", **settings), url, answers)
    key, rule = refusal.setting.removeprefix("policies.ci."), refusal.remedy.split('"')[1]
    mended = Policy(**settings | {key: [*settings.get(key, []), rule]})
    found = [Address.parse(address) for address in answers or [PUBLIC]]
    assert mended.decide(Url.parse(url).destination, found).verdict == "allow"


@pytest.mark.parametrize("key", ["allow", "allow_private"])
def test_a_missing_port_is_to_be_added_where_the_name_is_listed(key):
    assert (
        Policy(**{key: ["a.test:81"]}).check("http://a.test").setting == f"policies.default.{key}"
    )


def test_localhost_is_dialled_only_where_it_is_allowed():
    decision = Policy(allow_private=["127.0.0.1:3000"]).check("http://localhost:3000")
    assert [address.text for address in decision.addresses] == ["127.0.0.1"]


def test_placeholder_dns_is_for_names_only_and_is_marked_unpinned():
    assert (
        decide(Policy(**ALL), "http://a.test", ["198.18.0.7"]).setting == "network.placeholder_dns"
    )
    vpn = Policy(**ALL, surroundings=Surroundings(placeholder_dns=True))
    decision = decide(vpn, "http://a.test", ["198.18.0.7"])
    assert (decision.verdict, decision.unpinned) == ("allow", True)
    assert not decide(vpn, "http://a.test", [PUBLIC]).unpinned
    assert decide(vpn, "http://a.test", ["198.18.0.7", PUBLIC]).unpinned
    assert decide(vpn, "http://a.test", ["64:ff9b::198.18.0.7"]).verdict == "deny"
    assert vpn.check("http://198.18.0.7").verdict == "deny"


@pytest.mark.parametrize(
    ("prefix", "wrapped"),
    [  # the layouts of RFC 6052 section 2.4
        ("2001:db8::/32", "2001:db8:c000:221::"),
        ("2001:db8:100::/40", "2001:db8:1c0:2:21::"),
        ("2001:db8:122::/48", "2001:db8:122:c000:2:2100::"),
        ("2001:db8:122:300::/56", "2001:db8:122:3c0:0:221::"),
        ("2001:db8:122:344::/64", "2001:db8:122:344:c0:2:2100:0"),
        ("2001:db8:122:344::/96", "2001:db8:122:344::192.0.2.33"),
    ],
)
def test_every_nat64_layout_is_unwrapped(prefix, wrapped):
    assert Surroundings(nat64_prefixes=[prefix]).unwrap(Address.parse(wrapped)).text == "192.0.2.33"


def test_a_networks_own_nat64_prefix_carries_only_public_addresses():
    prefixes = ["64:ff9b:1::/96", "2a00:64::/96"]
    policy = Policy(**ALL, surroundings=Surroundings(nat64_prefixes=prefixes))
    assert decide(policy, "http://a.test", ["64:ff9b:1::b00:1"]).verdict == "allow"
    assert decide(policy, "http://a.test", ["2a00:64::a9fe:a9fe"]).reason == "metadata"
    assert decide(policy, "http://a.test", ["2a00:64::a00:1"]).verdict == "deny"


@pytest.mark.parametrize(
    ("prefix", "address", "reason"),
    [
        ("fd00:ec2::/96", "fd00:ec2::b00:1", "metadata"),
        ("fe80::/96", "fe80::b00:1", "link_local"),
        ("::/32", "169.254.0.1", "link_local"),
        ("::/64", PRIVATE, "private_address"),
    ],
)
def test_no_nat64_prefix_makes_a_closed_address_public(prefix, address, reason):
    policy = Policy(**ALL, surroundings=Surroundings(nat64_prefixes=[prefix]))
    assert decide(policy, "http://a.test", [address]).reason == reason


@pytest.mark.parametrize("prefix", ["2a00:64::/95", "0.0.0.0/0"])
def test_a_nat64_prefix_with_no_layout_is_an_error(prefix):
    with pytest.raises(ValueError, match="an IPv6 range of length"):
        Surroundings(nat64_prefixes=[prefix])


def test_our_own_services_are_closed_by_name_by_address_and_through_nat64():
    own = {("db.test", 80), (Address.parse(PUBLIC), 80)}
    policy = Policy(**ALL, surroundings=Surroundings(is_own=lambda *place: place in own))
    assert decide(policy, "http://db.test", UNASKED).reason == "own_endpoint"
    for answer in (PUBLIC, "64:ff9b::b00:1"):
        assert decide(policy, "http://a.test", [answer]).reason == "own_endpoint"


@pytest.mark.parametrize(
    ("settings", "host", "reached", "reason"),
    [
        (ALL, "a.test", [PUBLIC], "allowed"),
        (ALL, "a.test", [], "allowed"),
        (ALL, "a.test", [PRIVATE], "private_address"),
        (ALL | {"deny": ["a.test"]}, "a.test", [PUBLIC], "deny_rule"),
        ({"allow_private": ["127.0.0.1"]}, "localhost", ["127.0.0.1"], "allowed"),
        ({"allow_private": ["127.0.0.1"]}, "localhost", ["127.0.0.1", "::1"], "private_address"),
    ],
)
def test_what_was_reached_is_judged_again_with_no_lookup(settings, host, reached, reason):
    addresses = [*map(Address.parse, reached)]
    decision = Policy(**settings).decide_again(Destination.parse(host, 80), addresses)
    assert (decision.reason, decision.provisional) == (reason, False)
    assert decision.unpinned == (not reached)
