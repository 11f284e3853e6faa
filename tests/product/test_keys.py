"""`egressgate keys`, beside a running gateway."""

import time

import pytest
import sqlalchemy as sa

from tests.rig.waiting import eventually
from tests.rig.wire import basic


def create(gateway, name, *options):
    [made] = gateway.json("keys", "create", name, *options)
    assert made.keys() == {"name", "key"}
    return made["key"]


def test_a_key_works_at_once_and_revoking_it_closes_its_tunnels(gateway, hosts):
    echo = hosts.echo()
    gateway.configure(policies={"default": {}, "ci": {"allow_private": [echo.authority]}}).start()
    key = create(gateway, "builder", "--policy", "ci", "--org", "acme")
    tunnel = gateway.wire().tunnel(echo.authority, login=basic("builder", key))
    assert tunnel.echoes()
    assert gateway.wire().connect(echo.authority).status == 403
    assert not any(key.encode() in path.read_bytes() for path in gateway.data.rglob("*.*"))

    gateway.run("keys", "revoke", "builder")
    assert tunnel.rest() == b""
    assert gateway.wire().connect(echo.authority, login=basic("builder", key)).status == 407
    gateway.contents("http://a.test/", key=key, status=401)
    [close] = gateway.journal(event="close")
    assert (close["client"], close["org"], close["error"]) == ("builder", "acme", "revoked")
    changes = [record["action"] for record in gateway.json("audit", "list", "--event", "admin")]
    assert changes == ["start", "key_created", "key_revoked"]
    assert [key["status"] for key in gateway.json("keys", "list")] == ["revoked"]


def test_a_rotated_key_overlaps_its_successor_then_expires(gateway, hosts):
    echo = hosts.echo()
    gateway.allow(echo).start()
    old = create(gateway, "builder", "--scope", "proxy")
    tunnel = gateway.wire().tunnel(echo.authority, login=f"Bearer {old}")
    gateway.run("keys", "rotate", "builder", "--overlap", "1h")
    time.sleep(0.5)  # for the gateway to hear of it
    assert tunnel.echoes()
    new = gateway.json("keys", "rotate", "builder", "--overlap", "1s")[0]["key"]
    assert tunnel.rest() == b""
    assert gateway.wire().connect(echo.authority, login=f"Bearer {old}").status == 407
    assert gateway.wire().tunnel(echo.authority, login=f"Bearer {new}").echoes()
    assert "contents" in gateway.contents("http://a.test/", key=new, status=403)["error"]
    assert [key["status"] for key in gateway.json("keys", "list")] == ["expired"] * 2 + ["active"]


def test_revoking_a_key_ends_its_fetch(gateway, hosts):
    site = hosts.site()
    site.pages["/"] = lambda request, sock: time.sleep(20)
    gateway.allow(site).start()
    key, body = create(gateway, "reader"), f'{{"urls": ["http://{site.authority}/"]}}'
    fields = f"x-api-key: {key}\r\nHost: x\r\nContent-Length: {len(body)}"
    wire = gateway.wire("api").send(f"POST /contents HTTP/1.1\r\n{fields}\r\n\r\n{body}".encode())
    eventually(lambda: site.requests)
    gateway.run("keys", "revoke", "reader")
    assert b'"reason":"revoked"' in wire.reply().body


def test_a_key_whose_policy_is_gone_stops_start_up_and_can_be_revoked(gateway):
    gateway.configure(policies={"default": {}, "ci": {}})
    create(gateway, "builder", "--policy", "ci")
    gateway.configure(policies=None).allow()
    assert "builder: there is no [policies.ci]" in gateway.run("serve", status=2).stderr
    gateway.run("keys", "revoke", "builder")
    gateway.start()


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["create", "agent"], 2, "taken by the settings"),
        (["create", "a:b"], 2, "letters, digits"),
        (["create", "x", "--policy", "nope"], 2, "no [policies.nope]"),
        (["create", "x", "--scope", "root"], 2, "the scopes are"),
        (["create", "x", "--expires", "soon"], 2, "is not a time"),
        (["create", "x", "--expires", "2001-01-01"], 2, "has passed"),
        (["revoke", "nobody"], 1, "no active key"),
        (["rotate", "x", "--overlap", "999999w"], 2, "is not a span"),
        (["revoke", "agent"], 1, "[clients.agent]"),
        (["rotate", "x", "--overlap", "-1"], 2, "is not a span"),
    ],
)
def test_mistakes_are_explained(gateway, arguments, status, words):
    assert words in gateway.run("keys", *arguments, status=status).stderr


def test_nothing_stands_in_the_way_of_revoking(gateway):
    create(gateway, "builder")
    gateway.configure(clients={"builder": {"key": "env:UNSET"}}, audit={"key": "env:UNSET"})
    gateway.run("keys", "create", "another", status=2)
    assert "not recorded" in gateway.run("keys", "revoke", "builder").stderr
    assert [key["status"] for key in gateway.json("keys", "list")] == ["revoked"]


def test_a_name_has_one_key_and_the_list_shows_none_in_full(gateway):
    key = create(gateway, "builder", "--expires", "30d")
    assert "already has a key" in gateway.run("keys", "create", "builder", status=1).stderr
    table = gateway.run("keys", "list").stdout
    assert key[:9] in table
    assert key[:10] not in table


def test_a_database_of_a_later_release_is_left_alone(gateway):
    gateway.run("keys", "list")
    engine = sa.create_engine(f"sqlite:///{gateway.data}/egressgate.db")
    with engine.begin() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    engine.dispose()
    assert "newer egressgate" in gateway.run("keys", "list", status=1).stderr
