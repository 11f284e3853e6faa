"""What the link promises to models: downloads, private text, and a live view of the caller."""

import asyncio

import pytest

from gateway.models.service import Prompt
from gateway.providers.faults import Fault
from policy import Reason
from tests.models.failing import error_of
from tests.rig.lab import OTHER_PUBLIC
from tests.rig.models import FakeOpenAi
from tests.rig.servers import redirect, reply
from tests.rig.services import PROVIDER_KEY
from tests.rig.waiting import eventually

PRIVATE = "10.0.0.5"
PROMPT = Prompt("", "Why?", 50)


def download(model, path="/file"):
    return model.lab.run(model.link().download(path))


def test_a_private_hub_may_use_a_public_cdn_which_gets_no_key(make_model, lab):
    hub = lab.site("hub.test", 443, PRIVATE, tls=True)
    cdn = lab.site("cdn.test", 8443, OTHER_PUBLIC, tls=True)
    hub.pages |= {"/file": redirect("/moved"), "/moved": redirect("https://cdn.test:8443/blob")}
    cdn.pages["/blob"] = reply(b"weights")
    model = make_model("onnx", "https://hub.test")
    model.private = True
    assert download(model) == b"weights"
    keys = [request.headers.get("authorization") for request in hub.requests + cdn.requests]
    assert keys == [f"Bearer {PROVIDER_KEY}", f"Bearer {PROVIDER_KEY}", None]
    assert download(model, "/absent") is None


@pytest.mark.parametrize(
    ("location", "address", "port", "reason"),
    [
        ("https://cdn.test/", "10.0.0.6", 443, Reason.PRIVATE_ADDRESS),
        ("https://10.0.0.6/", "10.0.0.6", 443, Reason.PRIVATE_ADDRESS),
        ("https://hub.test:8443/", PRIVATE, 8443, Reason.PRIVATE_ADDRESS),
        ("http://cdn.test/", OTHER_PUBLIC, 80, Reason.HOST_NOT_ALLOWED),
        ("http://cdn.test:443/", OTHER_PUBLIC, 443, Reason.HOST_NOT_ALLOWED),
        ("http://hub.test:443/", OTHER_PUBLIC, 443, Reason.HOST_NOT_ALLOWED),
    ],
)
def test_a_download_goes_on_only_to_public_https(make_model, lab, location, address, port, reason):
    lab.set_policy(allow_private_networks=True)
    lab.site("hub.test", 443, PRIVATE, tls=True).pages["/file"] = redirect(location)
    lab.site("cdn.test", port, address, tls=True)
    error = error_of(download, make_model("onnx", "https://hub.test"))
    assert str(error).endswith("a download is followed only to a public https host)")
    assert lab.recorder.verdicts[-1][1:] == ("deny", reason)
    assert lab.dialler.dialled == [(PRIVATE, 443)]


@pytest.mark.parametrize(
    ("scheme", "address", "key", "private", "reached"),
    [
        ("https", OTHER_PUBLIC, PROVIDER_KEY, False, True),
        ("https", OTHER_PUBLIC, PROVIDER_KEY, True, False),
        ("https", PRIVATE, PROVIDER_KEY, True, True),
        ("http", "127.0.0.1", PROVIDER_KEY, True, True),
        ("http", PRIVATE, PROVIDER_KEY, False, False),
        ("http", PRIVATE, None, True, True),
        ("http", OTHER_PUBLIC, None, False, False),
    ],
)
def test_how_far_text_and_keys_travel(make_model, lab, scheme, address, key, private, reached):
    fake = FakeOpenAi(lab.site("llm.test", 8000, address, tls=scheme == "https"))
    model = make_model("openai", f"{scheme}://llm.test:8000/v1", key=key)
    fake.keys, model.private = None, private
    if reached:
        assert model.write(PROMPT).text == "A fake reply."
    else:
        assert Reason.TOO_FAR.sentence in str(error_of(model.write, PROMPT))
        assert lab.dialler.dialled == []


def test_revoking_a_key_ends_its_call_to_a_model(model, fake, lab):
    fake.mode = "timeout"
    writing = asyncio.run_coroutine_threadsafe(model.calling("write", PROMPT), lab.loop)
    eventually(lambda: fake.site.requests)
    lab.agent.revoked = True
    lab.call(lab.guard.review)
    assert Reason.REVOKED.sentence in str(error_of(writing.result, 5))


def test_a_schema_too_deep_to_send_is_not_the_providers_fault(model, fake):
    schema = {}
    for _ in range(300):
        schema = {"not": schema}
    assert error_of(model.write, PROMPT._replace(schema=schema)).fault is Fault.REJECTED
    assert fake.site.requests == []
