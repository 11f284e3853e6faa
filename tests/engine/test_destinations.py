"""How URLs are read, and what each address is. Pure decisions: nothing here is contacted."""

import json
from pathlib import Path

import pytest

from policy import Address, Destination, InvalidDestination, Policy, Scope, Url, classify

DEFAULT = Policy(allow=["*"])
PRIVATE_ALLOWED = Policy(allow=["*"], allow_private_networks=True)
TABLE = Path(__file__).parents[1] / "data" / "destinations.jsonl"
ROWS = [json.loads(line) for line in TABLE.read_text().splitlines()]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: ascii(row["url"]))
def test_verdict_table(row):
    """The rows are model-labelled from the IANA registries and the WHATWG URL standard."""
    verdicts = DEFAULT.check(row["url"]).verdict, PRIVATE_ALLOWED.check(row["url"]).verdict
    assert verdicts == (row["default"], row["private_allowed"]), row["why"]


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("HTTP://Example.COM.:80/a/../b?q#f", "http://example.com/b?q"),
        ("https://user:secret@example.com:8443", "https://example.com:8443/"),
        ("https://bücher.example/ä", "https://xn--bcher-kva.example/%C3%A4"),
        ("https://faß.example/", "https://xn--fa-hia.example/"),
        ("http://allowed.example\\@other.example/", "http://allowed.example/@other.example/"),
        ("http://allowed.example@other.example/", "http://other.example/"),
        ("http://a@b@other.example/", "http://other.example/"),
        ("http://exa\tmple.com/\n", "http://example.com/"),
        ("http://0x7f.1/", "http://127.0.0.1/"),
        ("http://[::FFFF:8.8.8.8]:81/", "http://8.8.8.8:81/"),
        ("http://[2606:4700:0::1]/", "http://[2606:4700::1]/"),
        ("http://under_score.1a/", "http://under_score.1a/"),
    ],
)
def test_each_url_has_one_spelling(text, canonical):
    assert str(Url.parse(text)) == canonical
    assert str(Url.parse(canonical)) == canonical


@pytest.mark.parametrize(
    "text",
    [
        "http://localhost../",
        "http://127.0.0.1../",
        "http://a..example/",
        "http://./",
        "http://example.0x7f/",
        "http://example.com:0/",
        "http://*.example.com/",
        "http://\ud800.example/",
        f"http://{'a' * 64}.example/",
        f"http://{'a.' * 126}com/",
        f"http://example.com/{'a' * 65_536}",
        "",
    ],
    ids=lambda text: ascii(text[:40]),
)
def test_what_names_no_host_is_refused_and_not_looked_up(text):
    decision = PRIVATE_ALLOWED.check(text)
    assert (decision.verdict, decision.reason, decision.provisional) == (
        "deny",
        "invalid_url",
        False,
    )


@pytest.mark.parametrize(
    "authority",
    [
        "example.com",
        "example.com:",
        "[example.com]:443",
        "[8.8.8.8]:443",
        "[fe80::1%25eth0]:443",
        "[::1]",
        "example.com\0.allowed.example:443",
        "exa\tmple.com:443",
        "example.com:443/path",
        "user@example.com:443",
        "example.com#.allowed.example:443",
        "example.com:65536",
        "example.com:+443",
        "1.2.3.4.5:443",
        ":443",
    ],
    ids=ascii,
)
def test_connect_targets_face_the_same_grammar(authority):
    with pytest.raises(InvalidDestination):
        Destination.parse(authority)


@pytest.mark.parametrize(
    ("authority", "read"),
    [("EXAMPLE.com.:80", "example.com:80"), ("017700000001:22", "127.0.0.1:22"), ("[::1]:80",) * 2],
)
def test_connect_targets_are_normalised(authority, read):
    assert str(Destination.parse(authority)) == str(Destination.parse(authority, 443)) == read


@pytest.mark.parametrize(
    "host",
    [
        *("169.254.169.254", "100.100.100.200", "168.63.129.16", "192.0.0.192"),
        *("[fd00:ec2::]", "[fd00:ec2:ffff:ffff:ffff:ffff:ffff:ffff]", "[fd20:ce::254]"),
        *("[fd00:c1::a9fe:a9fe]", "[fd00:42::42]", "[fd00:a9fe:a9fe::1]", "[64:ff9b::a83f:8110]"),
        *("metadata.google.internal", "metadata.goog", "metadata.tencentyun.com"),
        *("instance-data.ec2.internal", "api.metadata.cloud.ibm.com"),
    ],
)
def test_no_setting_opens_metadata(host):
    widest = Policy(
        allow=["*", "0.0.0.0/0", "::/0"],
        allow_private=["0.0.0.0/0", "::/0", host],
        allow_private_networks=True,
        ports="any",
        mode="report",
    )
    decision = widest.check(f"http://{host}/")
    assert decision[:2] == ("deny", "metadata")
    assert (decision.provisional, decision.setting) == (False, None)


@pytest.mark.parametrize(
    "host",
    ["::10.0.0.1", "::ffff:0:a00:1", "64:ff9b::7f00:1", "64:ff9b::a00:1", "2002:a00:1::"],
)
def test_wrapped_private_addresses_stay_closed_under_the_switch(host):
    assert PRIVATE_ALLOWED.check(f"http://[{host}]/").reason == "reserved_address"


def test_the_classifier_takes_only_parsed_addresses():
    assert classify(Address.parse("10.0.0.1")) is Scope.PRIVATE
    with pytest.raises(TypeError):
        classify("10.0.0.1")


@pytest.mark.parametrize("answers", [["8.8.8.8"], [None], [134744072], []])
def test_answers_of_the_wrong_kind_are_a_refusal(answers):
    assert DEFAULT.decide(Destination.parse("example.com:443"), answers).verdict == "deny"


def test_a_url_never_shows_its_password():
    url = Url.parse("https://user:hunter2@example.com/")
    assert "hunter2" not in f"{url} {url!r}"


def test_a_name_may_be_as_long_as_dns_allows_and_no_longer():
    assert DEFAULT.check(f"http://{'a.' * 126}b/").passes
    assert not DEFAULT.check(f"http://{'a.' * 126}bc/").passes


def test_a_connect_target_is_bounded_even_if_it_would_parse():
    with pytest.raises(InvalidDestination, match="too long"):
        Destination.parse(f"example.com:{443:01024}")


def test_only_a_url_with_no_scheme_is_told_to_add_one():
    assert "start the URL with" in DEFAULT.check("example.com/a").remedy
    assert "host or port" in DEFAULT.check("http://exa mple.com/").remedy
