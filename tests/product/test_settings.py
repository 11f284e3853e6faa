"""The settings, and `egressgate check`, which connects to nothing."""

import json
import os

import pytest

from gateway.errors import SettingsError
from gateway.settings import load_settings
from gateway.settings.policies import build_policies, own_listeners
from tests.engine.test_destinations import ROWS
from tests.rig.gateway import COMMAND, Gateway


@pytest.fixture
def load(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("EGRESSGATE_", "SEARCH_"))]:
        monkeypatch.delenv(name)

    def load(text, **environment):
        (path := tmp_path / "settings.toml").write_bytes(
            text if isinstance(text, bytes) else text.encode()
        )
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        settings = load_settings(path)
        return settings, build_policies(settings, own_listeners(settings))

    return load


@pytest.fixture
def cli(tmp_path, dns):
    yield Gateway(tmp_path, dns)
    assert dns.queries == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "[policies.default]\nalow = []",
            "policies.default.alow: there is no such setting; did you mean allow?",
        ),
        ("[sever]", "did you mean server?"),
        ("[clients.a]\nkey = 'env:K'\nlimits.max_conections = 1", "did you mean max_connections?"),
        (
            "[clients.a]\nkey = 'hunter2'",
            "clients.a.key: a secret is never written in the settings",
        ),
        (
            "[network]\nupstream_proxy = 'http://me:hunter2@proxy'",
            "network.upstream_proxy: a secret",
        ),
        ("[clients.a]", "clients.a.key: it is required"),
        ("[clients.'a b']\nkey = 'env:K'", "letters, digits"),
        (
            "[policies.ci]\n[clients.a]\nkey = 'env:K'",
            "clients.a.policy: there is no [policies.default]",
        ),
        ("[policies.default]\nallow = ['a.test/docs']", 'write "a.test" for the whole host'),
        (
            "[policies.default]\nallow = ['10.0.0.1']",
            "policies.default.allow: '10.0.0.1' is private",
        ),
        ("[policies.default]\nallow = [1]", "policies.default.allow: it must be text"),
        ("[policies.default]\nallow = true", "it must be a list"),
        ("[policies.default]\nports = [0]", "policies.default.ports"),
        ("[policies.default]\nmode = 'off'", "'enforce' or 'report'"),
        (
            "[policies.default]\ndeny_files = ['gone.txt']",
            "policies.default.deny_files: cannot read",
        ),
        ("[policies]\nallow = ['*']", "policies.allow: it must be a table"),
        ("[server]\nproxy = '8090'", "server.proxy: write it as ADDRESS:PORT"),
        ("[server]\nproxy_tls = true", "need tls_cert"),
        ("[network]\ndns_servers = ['dns.test']", "network.dns_servers"),
        ("[network]\nnat64_prefixes = ['64:ff9b::/90']", "network.nat64_prefixes"),
        ("[fetch]\ntimeout_seconds = nan", "fetch.timeout_seconds"),
        ("[server\n", "not valid TOML"),
        ("[server]".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_bad_settings_name_their_cause_and_no_secret(load, text, words):
    with pytest.raises(SettingsError) as caught:
        load(text)
    assert words in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_the_defaults_listen_on_loopback_and_allow_the_public_web(load):
    settings, policies = load("")
    listeners = settings.server.api, settings.server.proxy, settings.server.admin
    assert [str(each.endpoint) for each in listeners] == [
        f"127.0.0.1:{port}" for port in (8080, 8090, 8091)
    ]
    assert policies["default"].check("https://a.test/").passes


@pytest.mark.parametrize("text", ["[policies.default]", "[policies.default]\nallow = []"])
def test_an_empty_policy_admits_nothing(load, text):
    assert not load(text)[1]["default"].check("https://a.test/").passes


def test_files_saved_on_windows_read_the_same(load, tmp_path):
    (tmp_path / "deny.txt").write_bytes(b"\xef\xbb\xbf.Tracker.TEST \r\n# note\r\n\r\nads.test")
    text = "\ufeff[policies.default]\r\nallow = [' * ']\r\nmode = 'Enforce'\r\n"
    text += "deny_files = ['deny.txt']\r\n"
    policy = load(text)[1]["default"]
    hosts = "tracker.test", "ads.test", "a.test"
    assert [policy.check(f"http://{host}/").verdict for host in hosts] == ["deny", "deny", "allow"]
    (tmp_path / "deny.txt").write_text("a.test\n0.0.0.0 ads.test\n")
    with pytest.raises(SettingsError, match=r"deny\.txt, line 2"):
        load(text)


def test_the_environment_adjusts_the_built_in_policy(load):
    settings, policies = load(
        "[clients.My-Agent]\nkey = 'env:K'",
        SEARCH_FETCH_ALLOW_PRIVATE_NETWORKS="true",
        SEARCH_FETCH_CONCURRENCY="7",
        EGRESSGATE_POLICIES__DEFAULT__DENY="a.test, b.test",
        EGRESSGATE_POLICIES__DEFAULT__PORTS="[80, 8080]",
        EGRESSGATE_CLIENTS__MY_AGENT__LIMITS__MAX_CONNECTIONS="3",
        EGRESSGATE_SERVER__API="[::1]:9000",
    )
    urls = "http://10.0.0.1:8080/", "http://b.test/", "http://c.test/"
    assert [policies["default"].check(url).verdict for url in urls] == ["allow", "deny", "allow"]
    assert (settings.fetch.concurrency, settings.clients["My-Agent"].limits.max_connections) == (
        7,
        3,
    )
    assert str(settings.server.api.endpoint) == "[::1]:9000"
    with pytest.raises(SettingsError, match=r"from EGRESSGATE_FETCH__MAX_BITES.*max_bytes"):
        load("", EGRESSGATE_FETCH__MAX_BITES="1", EGRESSGATE_CLIENTS__MY_AGENT__KEY="env:K")


@pytest.mark.parametrize("column", ["default", "private_allowed"])
def test_check_gives_the_whole_table_in_order(cli, column):
    env = {"SEARCH_FETCH_ALLOW_PRIVATE_NETWORKS": json.dumps(column != "default")}
    urls = "".join(f"{row['url']}\r\n" for row in ROWS)
    results = cli.json("check", "-", stdin=f"\ufeff{urls}", env=env, status=1)
    assert [(each["url"], each["verdict"]) for each in results] == [
        (row["url"], row[column]) for row in ROWS
    ]


@pytest.mark.parametrize(
    ("command", "cause"), [("check -", "save it as UTF-8"), ("secrets set brave", "not UTF-16")]
)
def test_utf_16_on_stdin_is_named(cli, tmp_path, command, cause):
    (saved := tmp_path / "saved.txt").write_text("https://a.test/\r\n", encoding="utf-16")
    done = cli.program("sh", "-c", f'"$0" {command} < "$1"', COMMAND, saved)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_check_explains_for_any_client(cli):
    cli.configure(policies={"default": {"allow": ["*"]}, "ci": {"allow": [".a.test"]}})
    cli.run("keys", "create", "builder", "--policy", "ci")
    del cli.env["AGENT_KEY"]
    [verdict] = cli.json("check", "https://b.test/", "--client", "agent")
    assert (verdict["verdict"], verdict["reason"], verdict["rule"]) == ("allow", "allowed", "*")
    refusal = cli.run("check", "https://b.test/", "--client", "builder", status=1).stdout
    assert 'add "b.test:443" to policies.ci.allow' in refusal
    assert "no client named" in cli.run("check", "a", "--client", "nobody", status=2).stderr


def test_a_command_knows_the_servers_own_ports_and_network_from_the_settings(cli):
    cli.configure(
        server={"proxy": "127.0.0.1:7001", "admin": "127.0.0.1:7002"},
        browser={"proxy_listen": "127.0.0.1:7003", "cdp_url": "http://127.0.0.1:7004"},
        network={"nat64_prefixes": ["2a00:64::/96"]},
        policies={"default": {"allow": ["*"], "allow_private_networks": True, "ports": "any"}},
    )
    urls = [f"http://127.0.0.1:{port}/" for port in range(7001, 7006)]
    verdicts = cli.json("check", *urls, "http://[2a00:64::10.0.0.1]/", status=1)
    reasons = [verdict["reason"] for verdict in verdicts]
    assert reasons == [*["own_endpoint"] * 4, "allowed", "reserved_address"]


def test_the_settings_file_is_never_taken_from_the_working_directory(cli):
    cli.allow()
    del cli.env["EGRESSGATE_CONFIG"]
    cli.run("check", "https://a.test/")
    cli.run("check", "https://a.test/", "--config", cli.config, status=1)
    cli.run("check", "https://a.test/", "--config", "missing.toml", status=2)
    (usual := cli.folder / "home" / ".config" / "egressgate").mkdir(parents=True)
    cli.config.rename(usual / "egressgate.toml")
    cli.run("check", "https://a.test/", status=1)


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"clients": {"twin": {"key": "env:AGENT_KEY"}}}, "the same as clients.agent.key"),
        ({"clients": {"other": {"key": "file:missing"}}}, "clients.other.key: cannot read"),
        ({"network": {"ca_file": "egressgate.toml"}}, "network.ca_file"),
        ({"network": {"upstream_proxy": "socks5://localhost:1"}}, "network.upstream_proxy"),
        ({"server": {"tls_cert": "missing.pem"}}, "server.tls_cert"),
        ({"server": {"data_dir": "egressgate.toml/data"}}, "server.data_dir"),
        ({"audit": {"key": "env:UNSET"}}, "audit.key: the variable UNSET"),
    ],
)
def test_what_cannot_work_stops_start_up(cli, sections, words):
    assert words in cli.configure(**sections).run("serve", status=2).stderr


def test_a_refusal_names_the_setting_that_holds_its_rule(cli):
    (cli.folder / "ads.txt").write_text(".ads.test\n")
    cli.configure(policies={"default": {"deny": ["a.test"], "deny_files": ["ads.txt"]}})
    found = cli.json("check", "https://a.test/", "https://b.ads.test/", status=1)
    assert [(each["rule"], each["setting"], each["remedy"].split()[-1]) for each in found] == [
        ("a.test", "policies.default.deny", "policies.default.deny"),
        (".ads.test", "policies.default.deny_files", "policies.default.deny_files"),
    ]
    cli.run("fetch", "https://b.ads.test/", status=1)
    request_id = cli.journal(event="decision")[0]["request_id"]
    assert "policies.default.deny_files" in cli.run("audit", "show", request_id, "--json").stdout
