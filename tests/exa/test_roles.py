"""Profiles, roles, fallback, keys and secrets."""

import time

import pytest

from tests.exa.conftest import TIDES, article, codes, urls
from tests.rig.gateway import COMMAND
from tests.rig.providers import FAKES
from tests.rig.providers.fake import BAIT
from tests.rig.sealed import OTHER_PUBLIC, PRIVATE
from tests.rig.servers import redirect
from tests.rig.services import PROVIDER_KEY
from tests.rig.waiting import eventually

HIT = {"url": "https://a.example/tides", "title": "Tides", "snippet": "Twice a month"}
SEARCHERS = [kind for kind in FAKES if kind != "gemini"]
OWN_KEY, RIVAL = "own-key-of-the-rival", {"key": "rival-key-0123456789"}


def listing(world, *kinds, role="search", **settings):
    fakes = [world.fake(kind, **settings) for kind in kinds]
    for fake in fakes:
        fake.hits = [HIT]
    world.gateway.configure(roles={role: list(kinds)})
    return fakes


def with_rival(gateway):
    gateway.env["RIVAL_KEY"] = RIVAL["key"]
    rival = {"key": "env:RIVAL_KEY", "org": "rival", "scopes": ["search", "contents", "answer"]}
    return gateway.configure(clients={"rival": rival})


def test_every_provider_gives_one_shape_and_only_the_pinned_one_is_called(fresh):
    fakes = listing(fresh, *SEARCHERS)
    fresh.gateway.start()
    for number, kind in enumerate(SEARCHERS, 1):
        body = fresh.search(provider=kind, numResults=1)
        assert (body["provider"], urls(body), body["costDollars"]["total"]) == (
            kind,
            [HIT["url"]],
            0.007,
        )
        assert "Twice a month" in body["results"][0]["snippet"]
        assert sum(bool(fake.calls) for fake in fakes) == number
    assert fresh.engine.calls == []


def test_a_failure_falls_to_the_next_and_the_reply_and_the_log_say_so(fresh):
    brave, tavily = listing(fresh, "brave", "tavily")
    tavily.retry_after, brave.mode, brave.retry_after = 1, "rate_limit", 3
    fresh.gateway.start()
    body = fresh.search()
    assert (body["via"], codes(body)) == (
        "via tavily, after brave: rate limited",
        [("PROVIDER_FALLBACK", "")],
    )
    [record] = fresh.gateway.journal(request_id=body["requestId"], event="request")
    assert record["provider"] == "tavily"
    assert record["skipped"] == [{"role": "search", "provider": "brave", "reason": "rate limited"}]

    brave.mode = "ok"
    assert fresh.search()["via"] == "via tavily, after brave: rate limited, resting"
    refusal = fresh.gateway.http("POST", "/search", '{"query": "a", "provider": "brave"}')
    assert (refusal.status, int(refusal.headers["retry-after"]) <= 3, len(brave.calls)) == (
        503,
        True,
        1,
    )
    eventually(lambda: fresh.search()["via"] == "via brave")


def test_a_provider_that_keeps_failing_is_rested_unless_it_is_all_there_is(fresh):
    exa, _ = listing(fresh, "exa", "tavily")
    exa.mode = "down"
    gateway = fresh.gateway.start()
    assert [fresh.search()["provider"] for _ in range(5)] == ["tavily"] * 5
    assert len(exa.calls) == 3
    eventually(lambda: statuses(gateway)["exa"] == "failing")
    assert BAIT not in fresh.search(provider="exa", status=503)["error"]
    exa.mode = "ok"
    assert [fresh.search(**pin)["provider"] for pin in ({"provider": "exa"}, {})] == ["exa"] * 2


def test_a_resting_provider_is_still_tried_when_the_rest_cannot_serve(fresh):
    [brave] = listing(fresh, "brave")
    brave.mode = "down"
    fresh.gateway.configure(roles={"search": ["brave", "stored"]}).start()
    for _ in range(3):
        fresh.search(status=503)
    brave.mode = "ok"
    assert fresh.search()["provider"] == "brave"


def test_the_whole_chain_keeps_to_one_deadline(fresh):
    fakes = listing(fresh, "exa", "brave", "tavily")
    fakes[0].mode = "timeout"
    fresh.gateway.configure(search={"timeout_seconds": 1.5}).start()
    assert fresh.search()["via"] == "via brave, after exa: timed out"
    fakes[1].mode = fakes[2].mode = "timeout"
    started = time.monotonic()
    assert fresh.search(status=503)["error"].count("timed out") == 3
    assert time.monotonic() - started < 4.5  # as three deadlines would take


def test_a_client_or_an_organisation_can_have_its_own_order(fresh):
    listing(fresh, "exa", "brave", "tavily")
    orders = {
        "orgs": {"rival": {"search": ["brave"]}, "default": {"search": ["exa"]}},
        "clients": {"agent": {"search": ["tavily"]}},
    }
    fresh.llm.reply = lambda prompt: '{"queries": []}'
    with_rival(fresh.gateway).configure(roles=orders | {"research": ["home"]}).start()
    assert [fresh.search(**who)["provider"] for who in ({}, RIVAL)] == ["tavily", "brave"]
    assert fresh.search(type="deep-lite", **RIVAL)["provider"] == "brave"
    fresh.search(provider="exa", status=400, **RIVAL)


def statuses(gateway, *options, **how):
    return {each["name"]: each["status"] for each in gateway.json("providers", *options, **how)}


def test_nothing_is_on_until_configured_and_one_switch_turns_all_off(fresh):
    listing(fresh, "exa", "brave", "tavily")
    gateway = fresh.gateway
    gateway.env |= {"BRAVE_API_KEY": PROVIDER_KEY, "SERPAPI_API_KEY": PROVIDER_KEY}
    gateway.settings["providers"]["exa"]["enabled"] = False
    del gateway.settings["providers"]["brave"]["key"]  # its usual variable is not for this endpoint
    assert statuses(gateway.configure()) == {
        "home": "ready",
        "model": "ready",
        "exa": "off",
        "brave": "needs key",
        "tavily": "ready",
        "stored": "off",
    }
    gateway.start()
    assert fresh.search()["via"] == "via tavily, after exa: off; brave: needs key"
    gateway.configure(search={"enabled": False}).reload()
    for path in ("/search", "/answer"):
        error = fresh.post(path, 400, query="a")
        assert (error["tag"], "search.enabled" in error["error"]) == ("FEATURE_DISABLED", True)
    assert gateway.contents(fresh.url)["results"]


def test_an_operator_can_try_each_provider(fresh):
    _, brave = listing(fresh, "exa", "brave")
    assert set(statuses(fresh.gateway, "--try").values()) == {"ready", "off"}
    brave.keys = {"another"}
    assert "key refused" in fresh.gateway.run("providers", "--try", status=1).stdout
    assert statuses(fresh.gateway)["brave"] == "failing"


def test_the_environment_alone_can_give_providers_and_roles(gateway, hosts):
    brave, engine = FAKES["brave"](hosts.site()), FAKES["searxng"](hosts.site())
    brave.mode, engine.hits = "down", [HIT]
    helix = {"SEARCH_SEARXNG_BASE_URL": engine.url, "SEARCH_SEARXNG_ENGINES": "Brave, bing"}
    assert gateway.json("search", "tides", env=helix)[0]["url"] == HIT["url"]
    assert engine.asked["engines"] == "brave,bing"
    ours = {
        "EGRESSGATE_PROVIDERS__BRAVE__ENDPOINT": brave.url,
        "EGRESSGATE_PROVIDERS__BRAVE__KEY": "env:THE_KEY",
        "EGRESSGATE_ROLES__SEARCH": "brave,searxng",
        "THE_KEY": PROVIDER_KEY,
    }
    assert "via searxng, after brave" in gateway.run("search", "tides", env=helix | ours).stderr


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"SEARCH_PROVIDER": "bing"}, "SEARCH_PROVIDER"),
        ({"SEARCH_PROVIDER": "exa"}, "SEARCH_EXA_API_KEY"),
        ({"SEARCH_SEARXNG_ENGINES": "yahoo"}, "SEARCH_SEARXNG_ENGINES"),
        ({"SEARCH_PROVIDER": "native", "SEARCH_SEARXNG_ENGINES": ""}, "engines must name"),
        ({"SEARCH_LLM_PROVIDER": "openai"}, "needs a model"),
        ({"SEARCH_LLM_PROVIDER": "onnx", "SEARCH_LLM_MODEL": "a/b"}, "llm.model"),
        (
            {"SEARCH_EMBEDDINGS_PROVIDER": "nobody", "SEARCH_EMBEDDINGS_MODEL": "m"},
            "[providers.nobody]",
        ),
        ({"EGRESSGATE_ROLES__SEARCH": "nobody"}, "there is no [providers.nobody]"),
        ({"EGRESSGATE_ROLES__ANSWER": "searxng", "SEARCH_PROVIDER": "native"}, "cannot fill"),
        ({"EGRESSGATE_PROVIDERS__BRAVE__KEY": "s3cret"}, "never written"),
        ({"EGRESSGATE_PROVIDERS__BRAVE__ENGINE": "x"}, "did you mean engines"),
        ({"EGRESSGATE_PROVIDERS__BRAVE__ENDPOINT": "http://10.0.0.1"}, "allow_cleartext"),
        ({"SEARCH_SEARXNG_BASE_URL": "http://11.0.0.1"}, "allow_cleartext"),
        ({"SEARCH_SEARXNG_BASE_URL": "https://169.254.169.254"}, "never reachable"),
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_wrong_provider_or_role_stops_start_up(gateway, env, words):
    assert words in gateway.run("serve", env=env, status=2).stderr


def test_a_profile_opens_its_origin_to_its_adapter_alone(fresh):
    fresh.engine.site.pages["*"] = redirect(f"http://{fresh.canary.authority}/")
    fresh.gateway.start()
    assert "no redirect is followed" in fresh.search(status=503)["error"]
    assert (
        fresh.gateway.contents(fresh.engine.url)["statuses"][0]["error"]["tag"]
        == "BLOCKED_DESTINATION"
    )


def test_plain_http_is_judged_on_the_addresses_that_a_name_leads_to(sealed):
    near, far = (
        FAKES["searxng"](sealed.site(PRIVATE, 8080)),
        FAKES["searxng"](sealed.site(OTHER_PUBLIC, 8080)),
    )
    sealed.names.zone |= {"searxng.corp.test": [PRIVATE], "far.test": [OTHER_PUBLIC]}
    profiles = {
        "near": {},  # the default endpoint, whose short name needs the search domain
        "keyed": {"key": "env:AGENT_KEY"},
        "far": {"endpoint": "http://far.test:8080"},
        "told": {"endpoint": "http://far.test:8080", "allow_cleartext": True},
    }
    providers = {name: each | {"kind": "searxng"} for name, each in profiles.items()}
    gateway = sealed.gateway.configure(
        providers=providers, roles={"search": list(profiles)}
    ).start()
    for name in ("keyed", "far"):
        assert (
            "allow_cleartext"
            in gateway.post("/search", query="a", provider=name, status=503)["error"]
        )
    assert near.calls == far.calls == []
    for name in ("near", "told"):
        gateway.post("/search", query="a", provider=name)


def test_a_hosted_extractor_gets_only_public_urls_that_the_policy_allows(sealed):
    tiny = FAKES["tinyfish"](sealed.site())
    wiki = sealed.site(PRIVATE, 80)
    sealed.names.zone |= {"wiki.test": [PRIVATE], "denied.test": [OTHER_PUBLIC]}
    sealed.http.pages["/bounce"] = redirect("http://denied.test/")
    asked = [
        "http://site.test/missing",
        "http://denied.test/",
        "http://wiki.test/missing",
        "http://site.test/bounce",
        "http://a:b@site.test/gone",
        "http://site.test/",
    ]
    tiny.pages = dict.fromkeys([*asked, "http://wiki.test/"], TIDES)
    gateway = sealed.gateway.configure(
        policies={
            "default": {"allow": ["*"], "deny": ["denied.test"], "allow_private": ["wiki.test"]}
        },
        providers={"tinyfish": {"endpoint": tiny.url, "key": "env:PROVIDER_KEY"}},
        roles={"contents": ["native", "tinyfish"]},
    )
    gateway.env["PROVIDER_KEY"] = PROVIDER_KEY
    body = gateway.start().contents(*asked)
    assert [each.get("error", {}).get("tag") for each in body["statuses"]] == [
        None,
        "BLOCKED_DESTINATION",
        "CRAWL_NOT_FOUND",
        "BLOCKED_DESTINATION",
        "CRAWL_NOT_FOUND",
        None,
    ]
    assert [(each.get("provider"), each["text"] == TIDES) for each in body["results"]] == [
        ("tinyfish", True),
        (None, False),
    ]
    assert [call.fields["urls"] for call in tiny.calls] == [asked[:1]]

    gateway.configure(roles={"contents": ["tinyfish", "native"]}).reload()
    [inner] = gateway.contents("http://wiki.test/")["results"]
    assert ("provider" in inner, len(tiny.calls), len(wiki.requests)) == (False, 1, 2)
    serve = tiny.site.pages["*"]
    tiny.site.pages["*"] = lambda *call: serve(*call).replace(
        b'"final_url": "http://site.test/1234', b'"final_url": "http://denied.test/12'
    )
    tiny.pages["http://site.test/1234"] = TIDES
    assert (
        gateway.contents("http://site.test/1234")["statuses"][0]["error"]["reason"] == "deny_rule"
    )


def test_hosted_answers_follow_their_own_rules(fresh):
    parallel, gemini = listing(fresh, "parallel", "gemini", role="answer")
    [url] = fresh.publish(article("Tides", TIDES))
    parallel.hits = gemini.hits = [HIT | {"url": url}]
    fresh.gateway.configure(roles={"answer": ["parallel", "gemini", "native"]}).start()
    for _ in range(2):
        body = fresh.answer(provider="gemini", text=True)
    assert (len(gemini.calls), fresh.site.requests, "searchSuggestionsHtml" in body) == (
        2,
        [],
        True,
    )
    body = fresh.answer(text=True)
    assert (body["provider"], body["answer"], body["citations"][0]["text"]) == (
        "parallel",
        "An answer.",
        TIDES,
    )
    gemini.statuses = ["completed"]
    body = fresh.answer(model="exa-research")
    assert (body["via"], len(parallel.calls)) == (
        "via gemini, after parallel: not used for deep answers",
        1,
    )
    fresh.llm.reply = lambda prompt: "{}"
    assert fresh.answer(outputSchema={"type": "object"})["provider"] == "native"


def test_an_organisations_own_key_is_not_charged(fresh, storage):
    brave, tavily = listing(fresh, "brave", "tavily")
    brave.keys.add(OWN_KEY)
    gateway = with_rival(fresh.gateway).configure(billing={"enabled": True}, server=storage).start()
    fresh.search(status=402, **RIVAL)
    gateway.run("secrets", "set", "brave", "--org", "rival", stdin=f"\ufeff{OWN_KEY}\r\n")
    assert fresh.search(**RIVAL)["costDollars"] == {"total": 0}
    assert brave.calls[-1].headers["x-subscription-token"] == OWN_KEY
    fresh.search(status=402)
    fresh.search(type="deep", status=402, **RIVAL)  # that would use our model

    brave.mode = "down"
    assert "the wallet cannot cover it" in fresh.search(status=503, **RIVAL)["error"]
    assert tavily.calls == []
    gateway.run("wallet", "add", "rival", "0.01")
    assert fresh.search(**RIVAL)["costDollars"]["total"] == 0.007
    assert gateway.json("wallet", "show", "rival")[0]["balance"] == 0.003


def test_no_key_appears_in_any_file_log_or_error(fresh):
    [serpapi] = listing(fresh, "serpapi", key="secret:serp", timeout_seconds=2)
    gateway = fresh.gateway.configure(audit={"query_values": True}).start()
    assert "needs key" in fresh.search(status=400)["error"]
    said = [gateway.run("secrets", "set", "serp", stdin=PROVIDER_KEY).stdout]
    assert urls(fresh.search()) == [HIT["url"]]
    assert serpapi.asked["api_key"] == PROVIDER_KEY
    for mode in ("malformed", "down", "timeout", "quota", "rate_limit"):
        serpapi.mode = mode
        said.append(str(fresh.search(status=503)))
    commands = (["providers", "--try"], ["secrets", "list"], ["audit", "list", "--json"])
    said += (str(gateway.program(COMMAND, *command)) for command in commands)
    gateway.stop()
    files = [path.read_bytes() for path in gateway.folder.rglob("*") if path.is_file()]
    assert not any(PROVIDER_KEY.encode() in each for each in (*files, *map(str.encode, said)))


KEYRING = """
import keyring.backend
class Ring(keyring.backend.KeyringBackend):
    priority = 1
    def get_password(self, service, name):
        return {("egressgate", "master"): "a master key"}.get((service, name))
    def set_password(self, *_):
        raise NotImplementedError
"""


def test_the_master_key_is_a_reference_and_never_beside_the_data(gateway):
    (gateway.folder / "ring.py").write_text(KEYRING)
    gateway.env |= {
        "PYTHONPATH": str(gateway.folder),
        "PYTHON_KEYRING_BACKEND": "ring.Ring",
        "OTHER": "another",
    }
    gateway.configure(
        secrets={"master_key": "keyring:master"}, clients={"agent": {"key": "secret:agent"}}
    )
    gateway.run("secrets", "set", "agent", stdin="the-agents-key")
    gateway.start().contents("", key="the-agents-key")
    gateway.run("secrets", "set", "agent", stdin="its-next-key")
    gateway.contents("", key="the-agents-key", status=401)
    gateway.contents("", key="its-next-key")
    for reference, words in (
        ("env:OTHER", "does not open"),
        (f"file:{gateway.data}/key", "data folder"),
        ("keyring:nothing", "not set"),
    ):
        assert (
            words
            in gateway.configure(secrets={"master_key": reference}).run("serve", status=2).stderr
        )
    gateway.run("secrets", "remove", "agent")
    gateway.contents("", key="its-next-key", status=401)
