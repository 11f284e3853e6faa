"""What a running gateway records, and the commands that read it."""

import contextlib
import csv
import json
import os
import pty
import shutil
import signal
import sqlite3
import subprocess
import threading
import time

import h11

from tests.rig.gateway import COMMAND, json_lines
from tests.rig.servers import redirect, reply
from tests.rig.waiting import eventually
from tests.rig.wire import KEY, basic, head


def test_the_gateway_indexes_a_burst_by_itself(gateway, hosts):
    site = hosts.site()
    wire = gateway.allow(site).start().wire()
    assert [wire.get(f"http://{site.authority}/").status for _ in range(100)] == [200] * 100
    with contextlib.closing(sqlite3.connect(gateway.data / "egressgate.db")) as index:
        query = "SELECT sum(count) FROM audit_records WHERE client = 'agent'"
        eventually(lambda: index.execute(query).fetchall() == [(200,)])


def test_a_request_leaves_a_decision_and_a_close(gateway, hosts):
    site = hosts.site()
    gateway.allow(site).start()
    gateway.wire().get(f"http://me:s3cret@{site.authority}/?token=s3cret", "Cookie: s3cret")
    eventually(lambda: gateway.journal(event="close"))
    decision, close = gateway.json("audit", "list", "--client", "agent")
    assert [decision, close] == gateway.journal(client="agent")
    assert decision == {
        name: decision[name] for name in ("chain", "time", "mac", "request_id", "policy")
    } | {
        "version": 1,
        "seq": 2,
        "event": "decision",
        "client": "agent",
        "org": "default",
        "user": None,
        "via": "proxy",
        "host": "127.0.0.1",
        "port": site.port,
        "addresses": ["127.0.0.1"],
        "url": f"http://{site.authority}/?token=***",
        "verdict": "allow",
        "reason": "allowed",
        "rule": site.authority,
    }
    assert decision["policy"].startswith("default@")
    assert (close["request_id"], close["bytes_in"]) == (
        decision["request_id"],
        len(site.pages["/"]),
    )
    assert not any(
        secret in str(gateway.journal()) + gateway.log_text for secret in ("s3cret", KEY)
    )


def test_the_record_is_in_the_file_when_the_connection_arrives(gateway, hosts):
    server = hosts.server(lambda sock: sock.sendall(b"%d" % len(gateway.journal(verdict="allow"))))
    gateway.allow(server).start()
    assert [gateway.wire().tunnel(server.authority).rest() for _ in range(3)] == [b"1", b"2", b"3"]


def test_after_kill_9_every_connection_has_its_record(gateway, hosts):
    echo = hosts.echo()
    gateway.allow(echo).configure(audit={"segment_bytes": 20_000}).start()

    def load():
        with contextlib.suppress(OSError, h11.ProtocolError):
            for _ in range(2000):
                with contextlib.closing(gateway.wire()) as wire:
                    wire.send(head("CONNECT", echo.authority)).reply("CONNECT")

    clients = [threading.Thread(target=load) for _ in range(8)]
    for client in clients:
        client.start()
    eventually(lambda: echo.connections > 500)
    gateway.stop(signal.SIGKILL)
    for client in clients:
        client.join()

    gateway.start()
    allowed = gateway.json("audit", "list", "--verdict", "allow")
    assert len(allowed) == len(gateway.journal(verdict="allow")) >= echo.connections
    [report] = gateway.json("audit", "verify")
    assert (report["ok"], report["chains"]) == (True, 2)


def test_one_request_id_ties_a_call_to_its_hops(gateway, hosts):
    site, canary = hosts.site(), hosts.canary()
    site.pages["/out"] = redirect(f"http://{canary.authority}/")
    gateway.allow(site).start()
    request_id = gateway.contents(f"http://{site.authority}/out", userIdentifier="ann")["requestId"]
    records = gateway.json("audit", "list", "--request", request_id)
    assert [(each["event"], each.get("verdict"), each.get("user")) for each in records] == [
        ("decision", "allow", "ann"),
        ("close", None, None),
        ("decision", "deny", "ann"),
        ("request", None, "ann"),
    ]
    [warning] = gateway.logged("refused")
    assert {"level": "warning", "client": "agent", "org": "default"}.items() <= warning.items()
    assert canary.connections == 0


def test_the_list_can_be_filtered(gateway):
    gateway.allow().start()
    for host in ("a.test", "www.a.test", "nota.test"):
        gateway.wire().get(f"http://{host}/")

    def hosts(*filters):
        return [
            each["host"] for each in gateway.json("audit", "list", "--org", "default", *filters)
        ]

    assert hosts("--host", "A.Test.") == ["a.test"]
    assert hosts("--host", ".a.test", "--since", "1h") == ["a.test", "www.a.test"]
    assert hosts("--verdict", "deny", "--limit", "2") == ["www.a.test", "nota.test"]
    assert hosts("--until", "yesterday") == hosts("--client", "other") == []
    assert "--since" in gateway.run("audit", "list", "--since", "a while", status=2).stderr


def test_hostile_text_forges_no_record_and_drives_no_terminal(gateway):
    gateway.allow().start()
    gateway.contents('bad\n{"verdict":"allow"}\x1b[2J\x9b\u202e\u2028' + "x" * 1500)
    assert gateway.journal(verdict="allow") == []
    [path] = gateway.data.glob("audit/*.jsonl")
    listed = (gateway.run("audit", "list", form).stdout for form in ("--table", "--json"))
    for text in (path.read_text(), *listed):
        assert text.isascii()
        assert text.replace("\n", "").isprintable()
        assert "bad" in text


def test_floods_of_refusals_are_counted_and_push_nothing_out(gateway):
    gateway.env["QUIET_KEY"] = "quiet-key"
    gateway.allow().configure(clients={"quiet": {"key": "env:QUIET_KEY"}}).start()
    wire = gateway.wire()
    for number in range(1500):
        wire.get("http://same.test/")
        wire.get(f"http://host{number}.test/")
        wire.get("http://a.test/", login=basic(key=f"guess{number}"))
    wire.get("http://same.test/", login="Bearer quiet-key")
    gateway.stop()

    for client, refusals, most in (("agent", 3000, 600), (None, 1500, 30), ("quiet", 1, 1)):
        records = gateway.journal(verdict="deny", client=client)
        assert sum(record.get("count", 1) for record in records) == refusals
        assert len(records) <= most
    assert len(gateway.logged("refused")) == len(gateway.journal(verdict="deny"))


def test_a_client_that_spends_its_share_of_the_journal_is_refused_alone(gateway, hosts):
    site = hosts.site()
    site.pages["/"] = reply()
    gateway.env["QUIET_KEY"] = "quiet-key"
    gateway.configure(clients={"quiet": {"key": "env:QUIET_KEY"}})
    gateway.allow(site).configure(audit={"client_bytes_per_day": 10_000}).start()
    wire, url = gateway.wire(), f"http://{site.authority}/"
    assert {wire.get(url).outcome for _ in range(300)} == {(200, None), (429, "audit_quota")}
    gateway.contents(url, status=429)
    assert wire.get(url, login="Bearer quiet-key").status == 200
    assert sum(path.stat().st_size for path in gateway.data.glob("audit/*.jsonl")) < 15_000


def test_verify_names_an_edit_and_any_witness_shows_a_cut_tail(gateway, tmp_path):
    gateway.allow().configure(audit={"checkpoint_seconds": 0.1}).start()
    for number in range(5):
        gateway.wire().get(f"http://host{number}.test/")
    saved = tmp_path / "checkpoint"
    saved.write_text(gateway.run("audit", "checkpoint").stdout)
    eventually(lambda: '"seq": 6' in gateway.log_text)
    gateway.stop(signal.SIGKILL)
    gateway.run("audit", "list")
    [path] = gateway.data.glob("audit/*.jsonl")
    whole = path.read_text()

    path.write_text(whole.replace("host2", "host9"))
    assert "record 4 of chain" in gateway.run("audit", "verify", status=1).stdout

    path.write_text("".join(whole.splitlines(True)[:4]))
    assert "records 5 to 6 were removed" in gateway.run("audit", "verify", status=1).stdout
    for database in gateway.data.glob("egressgate.db*"):
        database.unlink()
    gateway.run("audit", "verify")
    for witness in (saved, tmp_path / "log"):
        assert "cut off" in gateway.run("audit", "verify", "--checkpoint", witness, status=1).stdout
    saved.write_text(saved.read_text(), encoding="utf-16")
    assert "not UTF-8" in gateway.run("audit", "verify", "--checkpoint", saved, status=2).stderr


def test_commands_started_together_each_write_a_chain(gateway, hosts):
    site = hosts.site()
    gateway.allow(site)
    urls = [f"http://{site.authority}/?{n}" for n in range(4)]  # distinct, so none is cached
    fetches = [
        subprocess.Popen([COMMAND, "fetch", url], env=gateway.env, stdout=subprocess.DEVNULL)
        for url in urls
    ]
    assert [fetch.wait(100) for fetch in fetches] == [0] * 4
    assert gateway.json("audit", "verify") == [
        {"ok": True, "chains": 4, "records": 12, "problems": []}
    ]
    assert len(gateway.json("audit", "list", "--client", "local")) == 12


def test_the_key_is_kept_apart_and_its_loss_is_not_papered_over(gateway):
    gateway.start().stop()
    [key] = (gateway.folder / "home").rglob("audit.key")
    assert key.stat().st_mode & 0o777 == 0o600
    shutil.rmtree(key.parent)
    assert "audit.key" in gateway.run("serve", status=2).stderr
    assert not key.exists()


def test_a_gateway_applies_retention_when_it_starts(gateway):
    gateway.allow().start().wire().get("http://old.test/")
    gateway.stop()
    assert gateway.json("audit", "list", "--host", "old.test")
    time.sleep(3)
    gateway.configure(audit={"retention_days": 3 / 86_400}).start()
    eventually(lambda: gateway.journal(action="retention"))
    assert (
        gateway.journal(host="old.test")
        == gateway.json("audit", "list", "--host", "old.test")
        == []
    )
    gateway.run("audit", "verify")


def on_a_terminal(gateway, *arguments):
    ours, theirs = pty.openpty()
    env, shown = gateway.env | {"TERM": "xterm"}, b""
    with subprocess.Popen([COMMAND, *arguments], env=env, stdout=theirs, stderr=theirs) as command:
        os.close(theirs)
        with os.fdopen(ours, "rb", 0) as terminal, contextlib.suppress(OSError):
            while chunk := terminal.read(65_536):
                shown += chunk
    assert command.returncode == 0, shown
    return shown.decode()


def test_the_list_is_a_table_on_a_terminal_and_json_in_a_pipe(gateway):
    gateway.allow().start().wire().get("http://a.test/")
    assert json_lines(gateway.run("audit", "list").stdout) == gateway.journal()
    assert json_lines(on_a_terminal(gateway, "audit", "list", "--json")) == gateway.journal()
    table = gateway.run("audit", "list", "--table").stdout.splitlines()
    assert table[0].startswith("TIME")
    assert on_a_terminal(gateway, "audit", "list").splitlines() == table


def test_a_call_is_shown_as_a_tree_and_summed_up(gateway, hosts):
    site, canary = hosts.site(), hosts.canary()
    site.pages |= {"/a": redirect("/a2"), "/a2": redirect("/")}
    site.pages["/b"] = redirect(refused := f"http://{canary.authority}/")
    gateway.allow(site).start()
    base = f"http://{site.authority}"
    call = gateway.contents(f"{base}/a", f"{base}/b", "=1+1\x1b[2J", userIdentifier="-ann")

    [root] = json_lines(gateway.run("audit", "show", call["requestId"]).stdout)
    fetches = {each["record"]["url"]: each["children"] for each in root["children"]}
    assert [hop["record"]["url"] for hop in fetches[f"{base}/a"]] == [f"{base}/a2", f"{base}/"]
    assert fetches[f"{base}/a"][1]["close"]["bytes_in"] == len(site.pages["/"])
    [hop] = fetches[f"{base}/b"]
    assert (hop["record"]["url"], hop["close"]) == (refused, None)
    remedy = f'add "{canary.authority}" to policies.default.allow_private'
    assert remedy in on_a_terminal(gateway, "audit", "list", "--reason", "private_address")
    tree = on_a_terminal(gateway, "audit", "show", call["requestId"])
    assert f"└─ redirect  deny  {refused}" in tree
    assert remedy in tree
    assert "\x1b" not in tree

    assert "\n4 allowed, 2 refused" in on_a_terminal(gateway, "audit", "stats")
    rows = csv.DictReader(gateway.run("audit", "export", "--format", "csv").stdout.splitlines())
    assert [row["user"] for row in rows if row["event"] == "request"] == ["'-ann"]
    assert "no record" in gateway.run("audit", "show", "0123", status=1).stderr


def test_tail_prints_the_last_records_and_then_new_ones(stored):
    wire = stored.allow().start().wire()
    for host in ("one.test", "two.test"):
        wire.get(f"http://{host}/")
    command = [COMMAND, "audit", "tail", "-n", "1", "--verdict", "deny"]
    with subprocess.Popen(command, env=stored.env, stdout=subprocess.PIPE) as tail:
        try:
            assert json.loads(tail.stdout.readline())["host"] == "two.test"
            wire.get("http://three.test/")
            assert json.loads(tail.stdout.readline())["host"] == "three.test"
        finally:
            tail.send_signal(signal.SIGINT)
    assert tail.returncode == 130


def test_a_copied_journal_is_only_read_and_an_edited_index_is_rebuilt(gateway, tmp_path):
    gateway.allow().start().wire().get("http://a.test/")
    gateway.stop()
    gateway.run("backup", copy := tmp_path / "copy")
    before = {path: path.stat().st_mtime_ns for path in copy.rglob("*")}
    elsewhere = {"EGRESSGATE_SERVER__DATA_DIR": str(tmp_path / "unused")}
    exported = gateway.run("audit", "export", "--journal", copy, env=elsewhere).stdout
    assert json_lines(exported) == gateway.journal()
    gateway.run("audit", "verify", "--journal", copy / "audit", env=elsewhere)
    assert {path: path.stat().st_mtime_ns for path in copy.rglob("*")} == before
    assert not (tmp_path / "unused").exists()

    with contextlib.closing(sqlite3.connect(gateway.data / "egressgate.db")) as index, index:
        index.execute("UPDATE audit_records SET verdict = 'allow' WHERE verdict = 'deny'")
    failed = gateway.run("audit", "verify", status=1)
    assert "was edited in the index" in failed.stdout
    assert "audit reindex" in failed.stderr
    gateway.run("audit", "reindex")
    shown = on_a_terminal(gateway, "audit", "verify")
    assert all(word in shown for word in ("Journal", "Index", "%", "OK: 2 records"))

    [path] = gateway.data.glob("audit/*.jsonl")
    path.write_text(path.read_text().replace("a.test", "b.test"))
    assert "only true copy" in gateway.run("audit", "reindex", status=1).stderr


def test_a_policy_is_learned_replayed_and_tested(gateway, hosts, tmp_path):
    used, unused = hosts.site(), hosts.site()
    gateway.allow(used, unused).start().wire().get(f"http://{used.authority}/")
    (draft := tmp_path / "draft.toml").write_text(gateway.run("policy", "learn").stdout)
    assert gateway.json("policy", "replay", draft) == []
    (tight := tmp_path / "tight.toml").write_text("[policies.default]\n")
    table = on_a_terminal(gateway, "policy", "replay", tight).splitlines()
    assert table[1].split()[:6] == f"agent {used.authority} allow deny private_address 1".split()

    expected = tmp_path / "expected"
    expected.write_text(f"allow {used.authority}\ndeny http://{unused.authority}/\n")
    gateway.run("policy", "test", expected, "--config", draft)
    assert gateway.run("policy", "test", expected, status=1).stdout.startswith(f"{expected}:2: ")


def test_policies_alone_are_replayed_with_the_other_settings_as_they_are(sealed, tmp_path):
    sealed.names.zone["vpn.test"] = ["198.18.0.7"]
    sealed.gateway.program("ip", "address", "add", "198.18.0.7", "dev", "lo").check_returncode()
    sealed.site("198.18.0.7", 80)
    gateway = sealed.gateway.configure(network={"placeholder_dns": True}).start()
    assert gateway.wire().get("http://vpn.test/").status == 200
    (draft := tmp_path / "draft.toml").write_text(gateway.run("policy", "learn").stdout)
    assert gateway.json("policy", "replay", draft) == []

    (whole := tmp_path / "whole.toml").write_text(f"[network]\n{draft.read_text()}")
    [change] = gateway.json("policy", "replay", whole)
    assert (change["host"], change["after"]) == ("vpn.test", "deny")


def test_policies_alone_apply_to_clients_as_they_are_now_assigned(gateway, hosts, tmp_path):
    site = hosts.site()
    gateway.allow(site).start().wire().get(f"http://{site.authority}/")
    gateway.settings["clients"]["agent"]["policy"] = "ci"
    gateway.configure(policies={"ci": {"allow_private": [site.authority]}})
    (tight := tmp_path / "tight.toml").write_text("[policies.ci]\n")
    [change] = gateway.json("policy", "replay", tight)
    assert (change["client"], change["after"]) == ("agent", "deny")


def test_a_data_folder_with_no_journal_does_not_pass_for_a_quiet_one(gateway):
    gateway.allow()
    for command in (["audit", "list"], ["policy", "replay", gateway.config]):
        assert f"no audit journal at {gateway.data}" in gateway.run(*command).stderr
    gateway.start()
    assert gateway.run("audit", "list").stderr == ""
