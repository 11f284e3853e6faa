"""`doctor`, `init`, `/metrics` and records on stdout."""

import json
import re
import subprocess
import tomllib

from prometheus_client.parser import text_string_to_metric_families

from gateway.browser.launch import WEBRTC_FLAGS, resolver_flag
from gateway.settings import Settings
from tests.browser.conftest import SHELL, plain_chromium
from tests.rig.sealed import PUBLIC
from tests.rig.waiting import eventually


def findings(gateway, *options, status=0):
    return {each["check"]: each for each in gateway.json("doctor", *options, status=status)}


def failed(gateway, *options):
    found = findings(gateway, *options, status=1).values()
    assert all(each["fix"] for each in found if each["status"] == "fail")
    return {
        each["check"]: f"{each['detail']} {each['fix']}"
        for each in found
        if each["status"] == "fail"
    }


def test_doctor_passes_a_sound_set_up_and_names_each_service_that_fails(fresh, dns):
    dns.zone["example.com"] = ["11.0.0.1"]
    fresh.list("https://a.example/")
    gateway = fresh.gateway.configure(browser={"enabled": False})
    assert {name: each["status"] for name, each in findings(gateway).items()} == {
        **dict.fromkeys(("settings", "listeners", "database", "start-up", "DNS", "parser"), "ok"),
        "Chrome": "note",
        **dict.fromkeys(("provider home", "engine yandex", "engine brave", "provider model"), "ok"),
    }
    fresh.engine.failing_engines, fresh.llm.keys, dns.zone["example.com"] = (
        {"brave"},
        {"another"},
        ["198.18.0.1"],
    )
    fresh.fake("tavily", key="env:UNSET")
    problems = failed(gateway)
    assert [*problems] == ["DNS", "engine brave", "provider model", "provider tavily"]
    assert (
        "placeholder_dns" in problems["DNS"],
        "providers.model.key" in problems["provider model"],
    ) == (True, True)


def test_doctor_names_what_would_stop_a_start(gateway, hosts):
    gateway.configure(browser={"enabled": False})
    taken, closed = hosts.site(), hosts.bound().getsockname()[1]
    problems = failed(
        gateway.configure(
            server={
                "api": taken.authority,
                "database_url": f"postgresql://gate@127.0.0.1:{closed}/gate",
            }
        )
    )
    assert ([*problems], "PostgreSQL is running" in problems["database"]) == (
        ["listeners", "database"],
        True,
    )
    assert (
        "did you mean allow"
        in failed(gateway.configure(policies={"default": {"alow": []}}))["settings"]
    )


def test_doctor_notices_a_sinkhole_and_a_dead_upstream_proxy(gateway, hosts, dns):
    dns.zone["example.com"] = ["127.0.0.1"]
    assert [*failed(gateway.configure(browser={"enabled": False}))] == ["DNS"]
    upstream = {
        "upstream_proxy": f"http://{hosts.corporate_proxy().authority}",
        "upstream_resolves_names": True,
    }
    assert [*failed(gateway.configure(network=upstream))] == ["upstream proxy"]


def test_doctor_follows_chromes_route_to_the_proxy(sealed):
    gateway = sealed.gateway
    assert findings(gateway, "--host", "site.test")["Chrome"]["status"] == "ok"
    astray = f"http://{PUBLIC}:9"
    gateway.configure(
        browser={
            "cdp_url": "http://127.0.0.1:9222",
            "proxy_listen": "127.0.0.1:8092",
            "proxy_url": astray,
        }
    )
    assert "cannot be reached" in failed(gateway, "--host", "site.test")["Chrome"]
    with plain_chromium(sealed, *WEBRTC_FLAGS, resolver_flag(astray), build=SHELL):
        eventually(
            lambda: "browser.proxy_url" in failed(gateway, "--host", "site.test")["Chrome"], 30
        )


def test_init_writes_a_file_that_means_the_defaults_and_never_overwrites(gateway):
    del gateway.env["EGRESSGATE_CONFIG"]
    before = gateway.json("check", "https://a.example/", "http://10.0.0.1/", status=1)
    [written] = gateway.json("init")
    assert gateway.json("check", "https://a.example/", "http://10.0.0.1/", status=1) == before
    assert "left as it is" in gateway.run("init", status=1).stderr
    text = (gateway.folder / written["path"]).read_text()
    uncommented = tomllib.loads(re.sub(r"^# (?=\[|\w+ = )", "", text, flags=re.MULTILINE))
    assert Settings.model_validate(uncommented).llm.provider == "openai"


def test_metrics_count_calls_providers_and_cost(fresh):
    gateway = fresh.gateway
    key = gateway.json("keys", "create", "scraper", "--scope", "metrics")[0]["key"]
    gateway.start()
    fresh.search()
    fresh.engine.mode = "down"
    fresh.search(status=503)
    text = gateway.http(
        "GET", "/metrics", headers={"x-api-key": key}, listener="admin"
    ).body.decode()
    samples = {
        (each.name.removeprefix("egressgate_"), *each.labels.values()): each.value
        for family in text_string_to_metric_families(text)
        for each in family.samples
    }
    assert samples.items() >= {
        (("requests_total", "POST /search", "200"), 1),
        (("requests_total", "POST /search", "503"), 1),
        (("request_seconds_bucket", "+Inf", "POST /search"), 2),
        (("provider_calls_total", "ok", "home"), 1),
        (("provider_calls_total", "unavailable", "home"), 1),
        (("cost_dollars_total",), 0.007),
        (("database_failing",), 0),
    }


def test_every_record_reaches_stdout_though_nobody_reads_it_for_a_while(gateway, hosts):
    site = hosts.site()
    gateway.allow(site).configure(
        audit={"stdout": True, "segment_bytes": 50_000}, server={"workers": 2}
    )
    gateway.start(stdout=subprocess.PIPE)
    wires = [gateway.wire() for _ in range(8)]
    assert {wire.get(f"http://{site.authority}/").status for wire in wires for _ in range(50)} == {
        200
    }
    gateway.process.terminate()
    shipped = [*map(json.loads, gateway.process.communicate(timeout=30)[0].splitlines())]
    assert sorted(shipped, key=lambda each: (each["chain"], each["seq"])) == gateway.journal()
    assert len(shipped) > 800
