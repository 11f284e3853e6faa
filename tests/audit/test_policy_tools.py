"""Drafts, replays and expected verdicts."""

import tomllib

import pytest

from gateway.accounts.roster import Grant
from gateway.audit.explain import explain
from gateway.audit.filters import Filters
from gateway.audit.source import open_source
from gateway.errors import SettingsError
from gateway.policy_tools.expectations import read_expectations
from gateway.policy_tools.learn import as_toml, learn
from gateway.policy_tools.replay import replay
from gateway.settings import Settings
from gateway.settings.model import PolicySettings, ServerSettings
from policy import Policy
from tests.audit.conftest import write_chain

TIME = "2024-01-30T00:00:00.000Z"


def decision(host, verdict="would_deny", reason="host_not_allowed", **more):
    usual = {"time": TIME, "event": "decision", "client": "ann", "via": "proxy", "port": 443}
    judged = {} if "count" in more else {"policy": "ci@0", "addresses": ["11.1.1.1"]}
    return usual | judged | {"host": host, "verdict": verdict, "reason": reason} | more


HISTORY = [
    *(decision(f"user{number}.github.io") for number in (1, 1, 2)),
    decision("2a00:1::1", port=8443, addresses=["2a00:1::1"]),
    decision("wiki.corp", "allow", "allowed", addresses=["10.0.0.1"]),
    decision("handed.test", "allow", "allowed", via="provider"),
    decision("api.search.test", "allow", "allowed", via="provider", policy="provider:brave@0"),
    decision("localhost", "allow", "allowed", rule="own_api", addresses=["127.0.0.1"]),
    decision("tracker.test"),
    decision("tracker.test", "deny", "deny_rule", addresses=[]),
    decision("rebound.test", "deny", "link_local", addresses=["fe80::1"]),
    decision("db.corp", "deny", "private_address", addresses=["10.0.0.2"]),
    decision("db.corp", "deny", "private_address", count=40),
    decision("slow.test", "deny", "rate_limited", addresses=[]),
]


@pytest.fixture
async def history(folder, tmp_path):
    write_chain(folder, HISTORY)
    async with open_source(ServerSettings(data_dir=tmp_path)) as source:
        yield source.database


async def changes(database, stored=(), **policies):
    found = await replay(database, Filters(), Settings(policies=policies), stored)
    return [(each.host, each.before, each.after, each.requests) for each in found.changes]


async def test_a_draft_holds_what_was_reached_and_no_more(history):
    present = {"ci": PolicySettings(deny=["tracker.test"], mode="report")}
    draft = tomllib.loads(as_toml(await learn(history, Filters()), present))["policies"]
    assert draft == {
        "ci": {
            "allow": [
                "[2a00:1::1]:8443",
                "user1.github.io:443",
                "user2.github.io:443",
                "handed.test:443",
            ],
            "allow_private": ["wiki.corp:443"],
            "deny": ["tracker.test"],
        }
    }
    refused = [each for each in await changes(history, **draft) if each[2] == "deny"]
    assert refused == [("tracker.test", "would_deny", "deny", 1)]


async def test_a_replay_judges_the_recorded_addresses_and_honours_counts(history):
    same = {"allow": ["handed.test"], "allow_private": ["wiki.corp"], "mode": "report"}
    assert await changes(history, ci=same) == [("tracker.test", "deny", "would_deny", 1)]
    new = same | {"allow_private": ["db.corp"], "deny": ["tracker.test", "11.1.1.1/32"]}
    assert await changes(history, [Grant("ann", policy="new")], ci=same, new=new) == [
        ("user1.github.io", "would_deny", "deny", 2),
        ("handed.test", "allow", "deny", 1),
        ("tracker.test", "would_deny", "deny", 1),
        ("user2.github.io", "would_deny", "deny", 1),
        ("wiki.corp", "allow", "deny", 1),
        ("db.corp", "deny", "allow", 41),
    ]
    assert await replay(history, Filters(), Settings()) == ([], 0, ["ann"])


def test_a_refusal_names_the_rule_that_would_allow_it():
    policies = {"ci": Policy("ci", allow_private=["wiki.corp:80"])}
    for record, remedy in (
        (decision("a.test"), 'add "a.test:443" to policies.ci.allow'),
        (
            decision("wiki.corp", "deny", "port_not_allowed", addresses=[]),
            'add "wiki.corp:443" to policies.ci.allow_private',
        ),
        (
            decision("a.test", "deny", "deny_rule", rule=".test"),
            'remove ".test" from policies.ci.deny',
        ),
        (decision("a.test", "deny", "metadata"), None),
        (decision("a.test", via="provider", policy="provider:brave@0"), None),
    ):
        assert explain(record, policies).remedy == remedy
    assert explain(decision("a.test", "allow", "allowed")) is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_expectations_are_read_as_people_save_them(tmp_path, encoding):
    text = "# ours\r\n\r\nALLOW\thttps://a.test/#top  # why\r\n port_not_allowed a.test:22 ann\r\n"
    (path := tmp_path / "expected").write_bytes(f"{text}deny a.test/typo".encode(encoding))
    policy, found = Policy(allow=["a.test"]), read_expectations(path)
    assert [(each.line, each.client, each.is_met_by(each.decide(policy))) for each in found] == [
        (3, None, True),
        (4, "ann", True),
        (5, None, False),
    ]


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (b"\nalow a.test", ":2: 'alow'"),
        (b"allow", ":1: write"),
        (b"#", "nothing"),
        (b"\xe9", "UTF"),
    ],
)
def test_a_bad_file_of_expectations_is_an_error(tmp_path, content, error):
    (path := tmp_path / "expected").write_bytes(content)
    with pytest.raises(SettingsError, match=error):
        read_expectations(path)
