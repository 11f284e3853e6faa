"""The JSON under /admin/, as scripts and browsers call it."""

import contextlib
import re
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from aiohttp import web

from gateway.console.app import add_console
from gateway.files import locked
from tests.console.conftest import ADMIN, AUDITOR, admin, with_operators
from tests.rig.gateway import Gateway
from tests.rig.providers import FAKES
from tests.rig.servers import Hosts
from tests.rig.services import PROVIDER_KEY
from tests.rig.waiting import eventually
from tests.rig.wire import KEY

MANUAL = (Path(__file__).parents[2] / "docs/console.md").read_text()
ROUTES = re.findall(r"^\| `(\w+) /admin/(\S+)` \| (\w+) \|", MANUAL, re.MULTILINE)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """With two workers, so that each call may reach either."""
    with (
        contextlib.closing(Hosts()) as hosts,
        contextlib.closing(Gateway(tmp_path_factory.mktemp("admin"), hosts.dns())) as gateway,
    ):
        gateway.site, gateway.brave = hosts.site(), FAKES["brave"](hosts.site())
        gateway.env["EGRESSGATE_ROLES__SEARCH"] = "brave"
        with_operators(gateway).allow(gateway.site).configure(
            server={"workers": 2, "admin_names": ["console.example"]},
            clients={"agent": {"key": "env:AGENT_KEY", "scopes": ["proxy", "search"]}},
            providers={
                "brave": {"endpoint": gateway.brave.url},
                "exa": {"forward": True, "enabled": False},
            },
        )
        yield gateway.start()


def status_of(gateway, path="/admin/keys", method="GET", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return gateway.http(method, path, None, {"Host": "localhost"} | headers, "admin").status


def test_the_manual_lists_every_route():
    add_console(app := web.Application(), None)
    served = {
        (route.method, re.sub(r"\{(\w+)\}", lambda name: name[1].upper(), path[7:]))
        for route in app.router.routes()
        if (path := route.resource.canonical).startswith("/admin/") and route.method != "HEAD"
    }
    assert served == {(method, path) for method, path, _ in ROUTES}


@pytest.mark.parametrize(("method", "path", "scope"), [r for r in ROUTES if r[2] != "none"])
def test_each_route_needs_its_scope(running, method, path, scope):
    path = path.replace("ROLE", "search")
    admin(running, method, path, key="", status=401)
    admin(running, method, path, key=KEY, status=403)
    if scope == "admin":
        admin(running, method, path, key=AUDITOR, status=403)


@pytest.mark.parametrize(("method", "path"), [route[:2] for route in ROUTES])
def test_each_route_refuses_other_names_and_origins(running, method, path):
    path, key = f"/admin/{path.replace('ROLE', 'search')}", {"Authorization": f"Bearer {ADMIN}"}
    for headers, status in (
        ({"Host": "rebound.example"}, 421),
        ({"Host": "localhost", "Origin": "http://localhost:3000"}, 403),
    ):
        answer = running.http(method, path, None, headers | key, "admin")
        assert answer.status == status
        assert "default-src 'none'" in answer.headers["content-security-policy"]


def test_only_known_names_are_answered_except_for_metrics(running):
    key = {"Authorization": f"Bearer {ADMIN}"}
    for host in ("localhost:1", "127.0.0.1", "[::1]:8091", "Console.Example."):
        assert status_of(running, Host=host, **key) == 200
    for host in ("rebound.example", "localhost.rebound.example", "127.0.0.1.example", ""):
        assert [
            status_of(running, path, Host=host, **key) for path in ("/", "/admin/keys", "/metrics")
        ] == [421, 421, 200]


def test_another_origin_is_refused_even_on_this_host(running):
    key = {"Authorization": f"Bearer {ADMIN}"}
    assert status_of(running, Origin="http://localhost", **key) == 200
    assert status_of(running, Origin="http://localhost:3000", **key) == 403
    assert status_of(running, Origin="null", **key) == 403
    assert status_of(running, Sec_Fetch_Site="same-site", **key) == 403


def test_a_session_needs_both_halves_and_ends_with_its_key(running):
    key = admin(running, "POST", "keys", {"name": "temp", "scopes": ["audit"]})["key"]
    headers = {"Host": "localhost", "Authorization": f"Bearer {key}"}
    answer = running.http("POST", "/admin/session", None, headers, "admin").headers
    cookie, token = answer["set-cookie"].partition(";")[0], answer["x-console-token"]
    assert {"HttpOnly", "SameSite=Strict"} <= {*answer["set-cookie"].split("; ")}
    assert key.encode().hex() not in cookie + token
    assert status_of(running, Cookie=cookie) == status_of(running, X_Console_Token=token) == 401
    assert status_of(running, Cookie=cookie, X_Console_Token="not hex") == 401
    assert {status_of(running, Cookie=cookie, X_Console_Token=token) for _ in range(8)} == {200}
    admin(running, "POST", "keys/revoke", {"name": "temp"})
    eventually(
        lambda: (
            {status_of(running, Cookie=cookie, X_Console_Token=token) for _ in range(8)} == {401}
        ),
        2,
    )


def signed_in(gateway, key):
    headers = {"Host": "localhost", "Authorization": f"Bearer {key}"}
    answer = gateway.http("POST", "/admin/session", None, headers, "admin").headers
    cookie, token = answer["set-cookie"].partition(";")[0], answer["x-console-token"]
    return {"Cookie": cookie, "X_Console_Token": token}


def test_a_session_ends_when_its_key_expires(running):
    fields = {"name": "brief", "scopes": ["audit"], "expires": "5s"}
    session = signed_in(running, admin(running, "POST", "keys", fields)["key"])
    assert status_of(running, **session) == 200
    assert status_of(running, "/admin/reload", "POST", **session) == 403
    eventually(lambda: status_of(running, **session) == 401, 10)


def test_a_session_ends_after_twelve_hours_whatever_the_browser_keeps(gateway, tmp_path):
    (clock := tmp_path / "clock").mkdir()
    (ahead := clock / "hours").write_text("0")
    (clock / "sitecustomize.py").write_text(
        "import pathlib, time\n"
        f"real, ahead = time.time, pathlib.Path({str(ahead)!r})\n"
        "time.time = lambda: real() + 3600 * float(ahead.read_text() or 0)\n"
    )
    gateway.env["PYTHONPATH"] = str(clock)
    session = signed_in(with_operators(gateway).start(), ADMIN)
    ahead.write_text("11.9")
    assert status_of(gateway, **session) == 200
    assert status_of(gateway, "/admin/session", "POST", **session) == 401, "it cannot renew itself"
    ahead.write_text("12.1")
    assert status_of(gateway, **session) == 401
    assert status_of(gateway, **signed_in(gateway, ADMIN)) == 200


def test_a_session_cannot_be_altered_or_made_from_two(running):
    one, other = signed_in(running, ADMIN), signed_in(running, ADMIN)
    name, _, value = one["Cookie"].partition("=")
    altered = f"{name}={int(value[0], 16) ^ 1:x}{value[1:]}"
    for cookie in (other["Cookie"], altered, f"{name}=", f"{name}=00"):
        assert status_of(running, **one | {"Cookie": cookie}) == 401
    assert status_of(running, **one | {"X_Console_Token": ""}) == 401


def test_reads_leave_no_record(running):
    before = len(running.journal(via="admin", status=200))
    for path in ("audit", "audit?after=0", "overview", "policies", "providers", "wallets"):
        admin(running, "GET", path, key=AUDITOR)
    assert len(running.journal(via="admin", status=200)) == before == 0


def test_an_edit_is_previewed_recorded_and_in_force_in_every_worker(running):
    url, site = f"http://{running.site.authority}/", running.site.authority

    def statuses():
        return {running.wire().get(url, f"Host: {site}").status for _ in range(6)}

    def preview(**lists):
        found = admin(running, "POST", "policies/default/replay", lists)
        return found["newly_refused"], found["newly_allowed"]

    assert statuses() == {200}
    eventually(lambda: preview(allow_private=[]) == (6, 0))
    reloads = len(running.journal(action="reload"))
    saved = admin(running, "PATCH", "policies/default", {"allow_private": []})
    assert saved == {"saved": True, "reloaded": True, "problem": None}
    assert statuses() == {403}
    assert len(running.journal(action="reload")) == reloads + 2
    assert running.journal(
        action="settings_changed", client="ops", changes={"policies.default.allow_private": []}
    )
    assert preview(deny=["other.example"]) == (0, 0), "the last edit is not blamed on this one"
    eventually(lambda: preview(allow_private=[site]) == (0, 12))


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "words"),
    [
        ("PATCH", "policies/default", {"allow": ["10.0.0.1"]}, 422, "allow_private instead"),
        ("PATCH", "policies/default", {"allow": ["a.example/path"]}, 422, "policies.default.allow"),
        ("PATCH", "policies/default", {"allow": [], "version": "old"}, 409, "changed meanwhile"),
        ("PATCH", "policies/other", {"allow": []}, 404, "no such policy"),
        ("PUT", "roles/contents", {"order": ["brave"]}, 422, "cannot fill this role"),
        ("PATCH", "providers/exa", {"enabled": True}, 422, "providers.exa.key"),
        ("PUT", "providers/brave/key", {"key": "two\nlines"}, 400, "one line"),
        ("POST", "keys", {"name": "agent"}, 422, "is taken"),
        ("POST", "keys", {"name": "new", "scopes": ["root"]}, 400, "the scopes are"),
        ("POST", "wallets", {"org": "acme", "dollars": "lots"}, 400, "write dollars"),
        ("GET", "audit?since=soon", None, 400, "since: 'soon' is not a time"),
        ("GET", "overview?since=1h&until=2h", None, 400, "earlier than until"),
        ("GET", "audit?host=a.example:443", None, 400, "host: give one name"),
        ("POST", "wallets", [1], 400, "must be a JSON object"),
        ("GET", "audit?before=x", None, 400, "not the cursor"),
        ("GET", "audit?clint=x", None, 400, "clint"),
    ],
)
def test_bad_input_is_explained_and_changes_nothing(running, method, path, body, status, words):
    before = running.config.read_text()
    assert words in admin(running, method, path, body, status=status)["error"]
    assert running.config.read_text() == before


def test_changes_made_by_hand_are_not_overwritten(running):
    running.config.write_text(running.config.read_text() + "\n[cache]\nenabled = false\n")
    assert (
        admin(running, "PATCH", "providers", {"enabled": True}, status=409)["tag"]
        == "RELOAD_NEEDED"
    )
    assert admin(running, "POST", "reload") == {"reloaded": True, "problem": None}
    assert admin(running, "PATCH", "providers", {"enabled": True})["reloaded"]


def test_a_page_drawn_before_a_reload_does_not_undo_what_it_brought_in(gateway):
    with_operators(gateway).configure(policies={"default": {"deny": []}}).start()
    gateway.configure(policies={"default": {"deny": ["theirs.example"]}})
    shown = admin(gateway, "GET", "policies")
    edit = {"deny": [*shown["policies"][0]["deny"], "ours.example"]}
    edit["version"] = shown["file"]["version"]
    assert admin(gateway, "PATCH", "policies/default", edit, status=409)["tag"] == "RELOAD_NEEDED"
    gateway.reload()
    admin(gateway, "PATCH", "policies/default", edit, status=409)
    assert "theirs.example" in gateway.config.read_text()
    edit["version"] = admin(gateway, "GET", "policies")["file"]["version"]
    assert admin(gateway, "PATCH", "policies/default", edit)["saved"]


def test_of_edits_made_at_once_each_is_kept_or_refused(gateway):
    names = [f"p{n}" for n in range(6)]
    policies = {name: {} for name in ("default", *names)}
    with_operators(gateway).configure(server={"workers": 2}, policies=policies).start()
    headers = {"Host": "localhost", "Authorization": f"Bearer {ADMIN}"}

    def edit(name):
        body = '{"deny": ["a.example"]}'
        return gateway.http("PATCH", f"/admin/policies/{name}", body, headers, "admin").status

    with ThreadPoolExecutor(len(names)) as pool:
        statuses = dict(zip(names, pool.map(edit, names), strict=True))
    assert {200} <= {*statuses.values()} <= {200, 409}
    written = tomllib.loads(gateway.config.read_text())["policies"]
    kept = [name for name in names if written[name]]
    assert kept == [name for name in names if statuses[name] == 200]
    assert len(gateway.journal(action="settings_changed")) == len(kept)


def test_a_reload_that_fails_is_reported(running):
    good = running.config.read_text()
    running.config.write_text(f"{good}\n[nonsense]\n")
    outcome = admin(running, "POST", "reload")
    running.config.write_text(good)
    assert not outcome["reloaded"]
    assert "nonsense: there is no such setting" in outcome["problem"]


@pytest.mark.parametrize("text", ["[open", "a = " + "[" * 5000], ids=["unclosed", "too deep"])
def test_a_broken_file_is_explained_and_the_pages_still_show(running, text):
    good = running.config.read_text()
    running.config.write_text(text)
    try:
        admin(running, "GET", "policies")
        refusal = admin(running, "PATCH", "providers", {"enabled": True}, status=422)
    finally:
        running.config.write_text(good)
    assert "not valid TOML" in refusal["error"]


def test_a_providers_key_goes_to_the_vault_and_nowhere_else(running):
    running.post("/search", query="tides", status=400)
    assert admin(running, "PUT", "providers/brave/key", {"key": PROVIDER_KEY})["reloaded"]
    assert running.post("/search", query="tides")["provider"] == "brave"
    admin(running, "PUT", "providers/brave/key", {"key": f"{PROVIDER_KEY}-own", "org": "acme"})
    shown = admin(running, "GET", "providers")
    assert (shown["providers"][0]["key"], shown["providers"][0]["own_keys"]) == (
        "secret:provider.brave",
        ["acme"],
    )
    assert [record["client"] for record in running.journal(action="secret_set")] == ["ops", "ops"]
    assert (
        PROVIDER_KEY
        not in f"{shown}{running.journal()}{running.config.read_text()}{running.log_text}"
    )


def test_a_providers_key_does_not_replace_anothers(gateway):
    long = ["x" * 63 + last for last in "ab"]
    providers = {name: {"kind": "brave", "enabled": False} for name in ("first", "second", *long)}
    providers["first"]["key"] = "secret:provider.second"
    with_operators(gateway).configure(providers=providers).start()
    stored = {
        admin(gateway, "PUT", f"providers/{name}/key", {"key": PROVIDER_KEY})["stored"]
        for name in providers
    }
    assert len(stored) == len(providers)


def test_a_providers_key_is_not_stored_if_the_file_changes_meanwhile(gateway):
    with_operators(gateway).configure(providers={"brave": {"enabled": False}}).start()
    request = gateway, "PUT", "providers/brave/key", {"key": PROVIDER_KEY}
    waiting = rf"-> FLOCK .*:{gateway.folder.stat().st_ino} "
    with ThreadPoolExecutor(1) as pool:
        with locked(gateway.folder):  # as another worker does while it saves
            answer = pool.submit(admin, *request, status=409)
            eventually(lambda: re.search(waiting, Path("/proc/locks").read_text()))
            gateway.config.write_text(f"{gateway.config.read_text()}# theirs\n")
        assert answer.result()["tag"] == "CHANGED_MEANWHILE"
    assert gateway.json("secrets", "list") == []


def test_what_the_console_cannot_change_it_shows(running):
    before = running.config.read_text()
    outcome = admin(running, "PUT", "roles/search", {"order": ["stored"]})
    assert (outcome["saved"], outcome["change"]) == (
        False,
        "EGRESSGATE_ROLES__SEARCH='[\"stored\"]'\n",
    )
    running.config.chmod(0o444)
    outcome = admin(running, "PATCH", "providers/brave", {"enabled": False})
    running.config.chmod(0o644)
    assert "read-only" in outcome["why"]
    assert outcome["change"] == "[providers.brave]\nenabled = false\n"
    assert running.config.read_text() == before


def test_a_key_is_stored_for_the_edit_that_the_operator_must_make(gateway):
    with_operators(gateway).configure(providers={"brave": {"enabled": False}}).start()
    gateway.config.chmod(0o444)
    outcome = admin(gateway, "PUT", "providers/brave/key", {"key": PROVIDER_KEY})
    assert outcome["change"] == '[providers.brave]\nkey = "secret:provider.brave"\n'
    assert [each["name"] for each in gateway.json("secrets", "list")] == ["provider.brave"]


def test_a_list_that_the_environment_sets_is_previewed_as_asked(gateway, hosts):
    site = hosts.site()
    gateway.env["EGRESSGATE_POLICIES__DEFAULT__DENY"] = "a.example"
    with_operators(gateway).allow(site).start()
    assert gateway.wire().get(f"http://{site.authority}/", f"Host: {site.authority}").status == 200
    trial = "POST", "policies/default/replay", {"deny": ["127.0.0.1"]}
    eventually(lambda: admin(gateway, *trial)["newly_refused"] == 1)


def test_replicas_are_shown_the_change(gateway, postgres):
    with_operators(gateway).configure(server={"database_url": postgres.new_database()}).start()
    outcome = admin(gateway, "PATCH", "policies/default", {"deny": ["a.example"]})
    assert "Replicas" in outcome["why"]
    assert outcome["change"] == '[policies.default]\nallow = ["*"]\ndeny = ["a.example"]\n'
    assert "policies" not in gateway.config.read_text()
    eventually(lambda: admin(gateway, "GET", "audit?event=admin")["records"])


def test_the_first_edit_makes_a_file_and_keeps_the_built_in_policy(gateway):
    del gateway.env["EGRESSGATE_CONFIG"]
    for section in ("server", "network"):
        for name, value in gateway.settings[section].items():
            gateway.env[f"EGRESSGATE_{section}__{name}".upper()] = str(value)
    gateway.env |= {
        "ADMIN_KEY": ADMIN,
        "EGRESSGATE_CLIENTS__OPS": '{key = "env:ADMIN_KEY", scopes = ["admin"]}',
    }
    assert admin(gateway.start(), "PATCH", "policies/default", {"deny": ["a.example"]})["reloaded"]
    made = Path(admin(gateway, "GET", "policies")["file"]["path"])
    assert made.is_relative_to(gateway.env["HOME"])
    assert tomllib.loads(made.read_text()) == {
        "policies": {"default": {"allow": ["*"], "deny": ["a.example"]}}
    }
    checks = (
        admin(gateway, "POST", "policies/default/check", {"url": f"{n}.example"}) for n in "ab"
    )
    assert [each["verdict"] for each in checks] == ["deny", "allow"]


def test_while_the_journal_is_full_only_a_revocation_is_made(sealed):
    gateway, folder = with_operators(sealed.gateway), sealed.gateway.data / "audit"
    folder.mkdir(parents=True)
    gateway.program("mount", "-t", "tmpfs", "-o", "size=256k", "none", folder).check_returncode()
    key = admin(gateway.start(), "POST", "keys", {"name": "leaked", "scopes": ["audit"]})["key"]
    gateway.program("cp", "/dev/zero", folder / "ballast")
    wire = gateway.wire()
    eventually(lambda: wire.get("http://site.test/").status == 503)
    admin(gateway, "POST", "wallets", {"org": "default", "dollars": 5}, status=503)
    assert admin(gateway, "GET", "wallets")["wallets"][0]["balance"] == 0
    admin(gateway, "POST", "keys/revoke", {"name": "leaked"})
    admin(gateway, "GET", "wallets", key=key, status=401)
    gateway.program("rm", folder / "ballast")
    eventually(
        lambda: (
            "key_revoked"
            in [each["action"] for each in admin(gateway, "GET", "audit?event=admin")["records"]]
        )
    )
