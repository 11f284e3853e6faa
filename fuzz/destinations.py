"""A host is read as Node reads it, only public addresses pass, and a rule covers what it names."""

import atexit
import functools
import json
import subprocess
from ipaddress import IPv4Address, ip_address, ip_network

from policy import Address, Destination, InvalidDestination, Policy, Url
from policy.addresses import Range
from policy.rules import InvalidRule, Rule, RuleSet

SEEDS = [
    b"https://user:secret@Site.Test.:8443/a/../b?q#f",
    b"http://site.test\\@other.test/",
    "http://bücher.test/".encode(),
    b"http://0x7f.1/",
    b"http://[::ffff:10.0.0.1]:80/",
    b"[64:ff9b::b00:1]:443",
    b"11.0.0.1:80",
    b"site.test:443",
    b"*.site.test:8080",
    b".site.test",
    b"site.test:000443",
    b"455555555:0000055555555555555555555555555555552",
    b"11.2.0.0/16:22",
    b"[2a00:1::]/32",
    b"2a00:1::/48",
    bytes([100, 63, 255, 255]),
    bytes([198, 20, 0, 0]),
    ip_address("2001:200::").packed,
]
WORDS = [*b"http:// https:// :: ffff: 0x %2e %31 xn-- *. /8 :0 :00000 255. [ ] @".split()]
WORDS += [character.encode() for character in "\u3002\uff11\xad\xdf"]

# Stated apart from policy/ranges.py, as a flat list and in the standard library's arithmetic.
NOT_PUBLIC = [
    ip_network(text)
    for line in (
        "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 169.254.0.0/16",
        "172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15",
        "198.51.100.0/24 203.0.113.0/24 224.0.0.0/3",
        "::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20",
    )
    for text in line.split()
]
CARRY_IPV4 = ip_network("::ffff:0:0/96"), ip_network("64:ff9b::/96")
POLICY = Policy(allow=["*"], ports="any")
NODE = """
require("readline").createInterface({input: process.stdin}).on("line", line => {
  let parts = null;
  try {
    const url = new URL(JSON.parse(line));
    parts = [url.hostname, Number(url.port || (url.protocol === "https:" ? 443 : 80))];
  } catch {}
  console.log(JSON.stringify(parts));
});
"""


def check(data):
    if len(data) in (4, 16):
        check_address(ip_address(data))
    text = data.decode(errors="replace")
    check_url(text)
    check_authority(text)
    check_rule(text)


def is_public(address):
    if any(address in network for network in CARRY_IPV4):
        address = IPv4Address(address.packed[12:])
    return not any(address in network for network in NOT_PUBLIC)


def check_address(address):
    answers = [Address.parse(str(address))]
    assert POLICY.decide(Destination("site.test", 80), answers).passes == is_public(address)


def check_url(text):
    try:
        url = Url.parse(text)
    except InvalidDestination:
        assert not POLICY.check(text).passes
        return
    check_destination(url.destination, text)
    assert Url.parse(str(url)) == url._replace(userinfo="")


def check_authority(text):
    try:
        destination = Destination.parse(text, 80)
    except InvalidDestination:
        return
    check_destination(destination, f"http://{text}/")


def check_destination(destination, url):
    assert Destination.parse(str(destination)) == destination
    assert RuleSet([str(destination)]).match(destination)
    if destination.address:
        assert POLICY.decide(destination).passes == is_public(ip_address(destination.host))
    if not (parts := read_by_node(url)):
        # Node's tables of international names may be of another Unicode version than ours.
        assert not url.isascii() or "%" in url or "xn--" in destination.host
        return
    host, port = parts
    try:
        address = ip_address(host.strip("[]"))
    except ValueError:
        assert destination == (host.removesuffix("."), port, None)
    else:
        address = getattr(address, "ipv4_mapped", None) or address
        assert destination.address
        assert (ip_address(destination.host), destination.port) == (address, port)


def check_rule(text):
    try:
        rule = Rule.parse(text)
    except InvalidRule:
        return
    assert rule.port is None or 0 < rule.port < 65_536
    rules, port = RuleSet([rule]), rule.port or 80
    if isinstance(rule.hosts, Range):
        network = ip_network(str(rule.hosts))
        first, last = int(network[0]), int(network[-1])
        for value in {max(first - 1, 0), first, last, min(last + 1, 2**network.max_prefixlen - 1)}:
            address = Address.parse(str(type(network[0])(value)))
            covered = first <= value <= last and address.is_ipv4 == (network.version == 4)
            assert bool(rules.match(Destination(address.text, port, address))) == covered
    elif rule.hosts != ("*",):
        name = rule.hosts[0].removeprefix(".")
        written = rule.text.partition("://")[2] or rule.text
        hosts = name, f"a.{name}", f"a{name}", f"{name}.a{name}"
        expected = [not written.startswith("*."), written.startswith(("*.", ".")), False, False]
        assert [bool(rules.match(Destination(host, port))) for host in hosts] == expected
        assert not (rule.port and rules.match(Destination(name, port % 65_535 + 1)))


@functools.cache
def node():
    pipe = subprocess.PIPE
    process = subprocess.Popen(["node", "-e", NODE], stdin=pipe, stdout=pipe, text=True)
    atexit.register(process.communicate)
    return process


def read_by_node(url):
    print(json.dumps(url), file=node().stdin, flush=True)
    return json.loads(node().stdout.readline())
