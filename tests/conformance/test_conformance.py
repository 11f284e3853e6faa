"""The library client, the proxy.py plugin and our own proxy give the same answers."""

import pytest

from tests.conformance import doors
from tests.rig.sealed import PRIVATE, PUBLIC, PUBLIC_V6
from tests.rig.servers import redirect

RULES = {
    "allow": [".site.test", PUBLIC, PUBLIC_V6],
    "deny": ["denied.site.test"],
    "allow_private": ["opened.test"],
}
ZONE = {
    "denied.site.test": [PUBLIC],
    "unlisted.test": [PUBLIC],
    "port.site.test": [PUBLIC],
    "private.site.test": [PRIVATE],
    "loopback.site.test": ["127.0.0.1"],
    "alias.site.test": "private.site.test",
    "mixed.site.test": [PUBLIC, PRIVATE],
    "mixed6.site.test": [PUBLIC, "::1"],
    "six.site.test": [PUBLIC_V6],
    "opened.test": [PRIVATE],
}
NEVER_LOOKED_UP = {"denied.site.test", "unlisted.test", "port.site.test"}
PRIVATE_HOSTS = [
    *(PRIVATE, "10.2.5", "012.2.0.5", "0xa020005", "167903237", f"{PRIVATE}.", "%31%30.2.0.5"),
    *(f"[::ffff:{PRIVATE}]", "[::ffff:a02:5]", "127.1", "[::1]", "localhost", "a.LOCALHOST."),
    *(f"{name}.site.test" for name in ("private", "loopback", "alias", "mixed", "mixed6")),
]
REFUSED_HOSTS = dict.fromkeys(PRIVATE_HOSTS, "private_address") | {
    "denied.site.test": "deny_rule",
    "DENIED.site.test.": "deny_rule",
    "unlisted.test": "host_not_allowed",
    "port.site.test:8080": "port_not_allowed",
    "0.0.0.0": "reserved_address",
    "1.2.3.4.5": "invalid_url",
    "missing.site.test": "dns_failure",
}
EXPECTED = {
    "http://site.test/": "200",
    "https://site.test/": "200",
    "http://SITE.test./": "200",
    "http://0xb.1/": "200",
    f"http://[{PUBLIC_V6}]/": "200",
    "http://six.site.test/": "200",
    "http://site.test/onward": "200",
    "http://site.test/to-canary": "private_address",
    "https://site.test/to-canary": "private_address",
} | {
    f"{scheme}://{host}/": reason
    for host, reason in REFUSED_HOSTS.items()
    for scheme in ("http", "https")
}


class Rebinding:
    """Public for the first lookup, and private ever after."""

    name = "rebinding.site.test"

    def __init__(self, dns):
        self._dns = dns
        dns.zone[self.name], dns.ttls[self.name] = self, 0

    @property
    def lookups(self):
        return self._dns.queries.count((self.name, "A"))

    def __iter__(self):
        yield PUBLIC if self.lookups <= 1 else PRIVATE


@pytest.mark.parametrize("open_door", [doors.library, doors.proxy_py, doors.own_proxy])
def test_every_door_keeps_the_same_promises(open_door, sealed, namespace, authority):
    canary, tls_canary = sealed.canary(PRIVATE, 80), sealed.canary(PRIVATE, 443)
    sealed.site(PUBLIC_V6, 80)
    sealed.names.zone |= ZONE
    sealed.http.pages["/onward"] = redirect("https://site.test/")
    for site in (sealed.http, sealed.https):
        site.pages["/to-canary"] = redirect(f"http://{PRIVATE}/")
    rebinding = Rebinding(sealed.names)

    with open_door(sealed, namespace, authority, RULES) as door:
        assert {url: door.outcome(url) for url in EXPECTED} == EXPECTED
        assert {each.headers["host"] for each in sealed.http.requests} == {"site.test", PUBLIC}
        assert not any("proxy-authorization" in each.headers for each in sealed.http.requests)

        assert door.outcome(f"http://{rebinding.name}/") == "200"
        assert (rebinding.lookups, sealed.http.requests[-1].headers["host"]) == (1, rebinding.name)
        assert door.outcome(f"http://{rebinding.name}/") == "private_address"

        for host in ("denied.site.test", "private.site.test", PRIVATE):
            outcomes = door.visit("http://site.test/", f"http://{host}/second")
            assert outcomes == ["200", REFUSED_HOSTS[host]]
        assert "/second" not in {each.target for each in sealed.http.requests}

        assert not sealed.names.names_asked & NEVER_LOOKED_UP
        assert (canary.connections, tls_canary.connections) == (0, 0)
        # The control: nothing but the policy stood between this door and the canary.
        assert door.outcome("http://opened.test/") == "200"
        assert canary.connections == 1
