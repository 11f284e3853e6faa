import subprocess
import sys

import pytest

from policy import InvalidRule, Policy, Rule, parse_rule_list


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("example.com/docs", 'write "example.com" for the whole host'),
        ("https://example.com/docs?q", 'write "example.com:443"'),
        ("example.com/24", "cannot match a path"),
        ("10.2.3.4/16", 'write "10.2.0.0/16"'),
        ("10.0.0.0/33", "from 0 to 32"),
        ("10.0.0.0/\u0668", "from 0 to 32"),
        ("example.com:0", "from 1 to 65535"),
        ("example.com:65536", "from 1 to 65535"),
        ("example.com:\u0668\u0660", "from 1 to 65535"),
        ("10/8", "all four parts"),
        ("api.*.com", "* stands only alone or at the start"),
        ("*.10.0.0.1", "write a range"),
        ("example.com:https", "from 1 to 65535"),
        ("example.com:655360", "from 1 to 65535"),
        ("ssh://example.com", "write HOST:PORT"),
        ("a.com b.com", "a character that hosts cannot"),
        ("", "the host is missing"),
    ],
)
def test_a_bad_rule_says_what_to_write(text, advice):
    with pytest.raises(InvalidRule) as caught:
        Rule.parse(text)
    assert advice in str(caught.value)


@pytest.mark.parametrize(
    "rule", ["127.0.0.1:3000", "10.0.0.0/8", "[::1]:80", "localhost", "0x7f.1"]
)
def test_a_private_rule_in_allow_is_sent_to_allow_private(rule):
    with pytest.raises(InvalidRule, match="write it in allow_private"):
        Policy(allow=[rule])


@pytest.mark.parametrize("rule", ["metadata.goog", "169.254.0.0/16"])
def test_a_rule_in_allow_that_can_never_hold_is_an_error(rule):
    with pytest.raises(InvalidRule, match="can never be reached"):
        Policy(allow=[rule])


def test_a_misspelt_mode_is_an_error():
    with pytest.raises(ValueError, match="mode is"):
        Policy(mode="Report")


@pytest.mark.parametrize(
    ("allow", "deny", "refuses_none", "denies_addresses"),
    [
        ("*", [], True, False),
        ("a.test", [], False, False),
        ("*", ["a.test"], False, False),
        ("*", ["a.test", "11.0.0.1"], False, True),
    ],
)
def test_a_policy_tells_which_checks_can_be_spared(allow, deny, refuses_none, denies_addresses):
    policy = Policy(allow=[allow], deny=deny)
    assert policy.refuses_no_public_host == refuses_none
    assert policy.denies_addresses == denies_addresses


@pytest.mark.parametrize("url", ["http://11.0.0.1/", "http://[2a00:1::1]/", "http://10.0.0.1/"])
def test_a_wildcard_in_deny_bars_addresses_too(url):
    policy = Policy(allow=["*"], allow_private_networks=True, deny=["*:80"])
    assert policy.check(url).rule == "*:80"
    assert policy.check(url.replace("http", "https")).passes


def test_allow_private_takes_no_wildcard():
    with pytest.raises(InvalidRule, match="allow_private_networks"):
        Policy(allow_private=["*"])


def test_a_lone_string_is_not_read_as_one_rule_for_each_letter():
    with pytest.raises(TypeError):
        Policy(deny="example")


def test_rules_that_open_nothing_are_pointed_out():
    rules = ["10.0.0.0/8", "169.254.0.0/16", "8.8.8.8", "metadata.goog", "wiki.corp"]
    assert Policy(allow_private=rules).idle_rules() == rules[1:4]


def test_list_files_hold_comments_and_blank_lines():
    rules = parse_rule_list("# trackers\r\n\r\n  .A.test  # why\r\n10.0.0.0/8\r\n")
    assert [rule.text for rule in rules] == [".A.test", "10.0.0.0/8"]
    with pytest.raises(InvalidRule, match="line 3"):
        list(parse_rule_list("a.test\n\nb.test/path\n"))


def test_the_label_follows_the_content_and_not_its_order():
    label = Policy("ci", allow=["a.test", "b.test"]).label
    assert label.startswith("ci@")
    assert label == Policy("ci", allow=["b.test", "a.test"]).label
    assert label != Policy("ci", allow=["a.test"], deny=["b.test"]).label
    assert label != Policy("ci", allow=["a.test", "b.test"], mode="report").label
    assert len({Policy(ports=ports).label for ports in ([80], [443], "any")}) == 3


def lines_run_to_decide(rule_count):
    names = [f".site{n}.test" for n in range(rule_count // 2)]
    ranges = [f"11.{n >> 8}.{n & 255}.0/24" for n in range(rule_count // 2)]
    policy, lines = Policy(allow=["*"], deny=names + ranges), []

    def trace(frame, event, _):
        lines.append(event)
        return trace

    def decide():
        hosts = ("a.b.other.test", "www.site3.test", "11.0.3.9", "12.0.0.1")
        return [policy.check(f"http://{host}/").verdict for host in hosts]

    decide()  # parsing is cached, and many rules push these hosts out
    sys.settrace(trace)
    try:
        verdicts = decide()
    finally:
        sys.settrace(None)
    assert verdicts == ["allow", "deny", "deny", "allow"]
    return len(lines)


def test_a_decision_takes_the_same_steps_at_any_number_of_rules():
    assert lines_run_to_decide(100_000) == lines_run_to_decide(10)


def test_the_engine_imports_no_gateway_and_no_network():
    program = "import policy, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "policy.engine" in loaded
    assert not {"gateway", "policy.net", "aiohttp", "asyncio"} & {*loaded}
