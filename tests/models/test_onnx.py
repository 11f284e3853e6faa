"""The real embedder, from a folder and from a hub."""

import asyncio
import shutil
import subprocess
import sys
import threading
import time

import pytest

from gateway.errors import SettingsError
from gateway.providers.faults import Fault
from tests.models.failing import error_of
from tests.rig.lab import OTHER_PUBLIC
from tests.rig.models import EMBEDDER, EMBEDDER_NAME, FakeHub, needs_embedder
from tests.rig.servers import reply, reset_after
from tests.rig.waiting import eventually

pytestmark = needs_embedder

WEIGHTS = "onnx/model_quantized.onnx"
PAIR = "a young dog", ["the puppy", "a young wine"]


@pytest.fixture
def hub(lab):
    cdn = lab.site("cdn.test", 443, OTHER_PUBLIC, tls=True)
    return FakeHub(lab.site("hub.test", 443, tls=True), cdn, "https://cdn.test")


@pytest.fixture
def from_hub(make_model, hub):
    return lambda: make_model("onnx", "https://hub.test", EMBEDDER_NAME)


@pytest.fixture
def from_folder(make_model, hosts):
    endpoint = f"http://{hosts.canary().authority}"
    return lambda folder=EMBEDDER: make_model("onnx", endpoint, str(folder))


@pytest.fixture
def kept(tmp_path):
    return tmp_path / "models" / "Xenova--all-MiniLM-L6-v2"


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def understands(scores):
    """A puppy shares no word with a young dog, and a young wine shares two."""
    puppy, wine = scores
    return 1 > puppy > wine + 0.1


def start(model, *arguments):
    comparing = model.calling("similarities", *(arguments or PAIR))
    return asyncio.run_coroutine_threadsafe(comparing, model.lab.loop)


def hold_the_weights(hub):
    """Returns the event that lets them go."""
    released, page = threading.Event(), hub.cdn.pages[f"/blobs/{WEIGHTS}"]
    hub.cdn.pages[f"/blobs/{WEIGHTS}"] = lambda *_: released.wait(30) and page
    return released


def times_asked_for_weights(hub):
    return sum(WEIGHTS in request.target for request in hub.cdn.requests)


def test_a_folder_ranks_by_meaning_with_no_network(from_folder, lab):
    assert understands(from_folder().similarities(*PAIR))
    assert lab.recorder.decisions == []


def test_a_score_does_not_depend_on_the_other_passages(from_folder):
    model = from_folder()
    [alone] = model.similarities("a young dog", ["the puppy"])
    others = ["Many more words. " * count for count in range(1, 12)]
    scores = model.similarities("a young dog", [*others, "the puppy", "a young dog"])
    assert scores[-2:] == [alone, pytest.approx(1)]


def test_only_the_first_256_tokens_are_read(from_folder):
    model = from_folder()
    short, long = "a " * 200, "a " * 600
    scores = model.similarities("dog", [short + "dog", short + "tax", long + "dog", long + "tax"])
    assert scores[0] > scores[1]
    assert scores[2] == scores[3]


def test_the_event_loop_runs_on_while_the_model_works(from_folder, lab):
    comparing = start(from_folder(), "tides", [f"{n} {'tides ' * 200}" for n in range(24)])
    began, waits = time.monotonic(), []
    while not comparing.done():
        asked = time.monotonic()
        lab.run(asyncio.sleep(0.005))
        waits.append(time.monotonic() - asked)
    assert len(comparing.result()) == 24
    assert max(waits) < (time.monotonic() - began) / 2


def test_a_folder_may_start_with_a_tilde(from_folder, monkeypatch):
    monkeypatch.setenv("HOME", str(EMBEDDER.parent))
    model = from_folder(f"~/{EMBEDDER.name}")
    model.service.check_model(model.name)
    assert understands(model.similarities(*PAIR))


@pytest.mark.parametrize(
    "name", ["./model", "../model", "model", "a/b/c", "a/..", "a--b/c", "a/b?c", "~no-one/m", "/"]
)
def test_what_is_no_model_stops_start_up_and_is_never_asked_for(from_folder, lab, name):
    model = from_folder(name)
    with pytest.raises(SettingsError, match=r"neither a hub's name|holds no readable tokenizer"):
        model.service.check_model(name)
    assert error_of(model.similarities, *PAIR).fault is Fault.UNAVAILABLE
    assert lab.recorder.decisions == []


def test_a_download_is_made_on_first_use_and_kept(from_hub, hub, kept, lab):
    model = from_hub()
    model.service.check_model(EMBEDDER_NAME)
    assert hub.site.requests == []
    assert understands(model.similarities(*PAIR))
    assert files_in(kept) == [WEIGHTS, "tokenizer.json"]
    hosts = ["hub.test", "cdn.test", "hub.test", "cdn.test", "hub.test"]
    assert lab.recorder.verdicts == [(host, "allow", "allowed") for host in hosts]

    assert understands(from_hub().similarities(*PAIR))
    assert len(lab.recorder.verdicts) == len(hosts)


def test_the_layout_and_pooling_of_sentence_transformers_are_read(from_hub, hub, from_folder, kept):
    by_mean = from_folder().similarities(*PAIR)
    hub.remove(WEIGHTS)
    hub.put("onnx/model.onnx", (EMBEDDER / WEIGHTS).read_bytes())
    hub.put("1_Pooling/config.json", b'{"pooling_mode_cls_token": true}')
    assert from_hub().similarities(*PAIR) != pytest.approx(by_mean, abs=0.05)

    (kept / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": false}')
    assert from_hub().similarities(*PAIR) == by_mean


def test_callers_and_processes_share_one_download(from_hub, hub):
    """Each adapter takes the lock anew, just as another process would."""
    released, one, other = hold_the_weights(hub), from_hub(), from_hub()
    calls = [start(one), start(one), start(other)]
    eventually(lambda: times_asked_for_weights(hub))
    released.set()
    assert all(understands(call.result(30)) for call in calls)
    assert times_asked_for_weights(hub) == 1


def test_a_download_outlives_its_caller_and_appears_only_whole(from_hub, hub, kept):
    released, model = hold_the_weights(hub), from_hub()
    first = start(model)
    eventually(lambda: times_asked_for_weights(hub))
    first.cancel()
    model.lab.run(asyncio.sleep(0.01))
    assert not kept.exists()
    released.set()
    eventually(kept.exists)
    assert understands(model.similarities(*PAIR))
    assert times_asked_for_weights(hub) == 1


@pytest.mark.parametrize(
    ("page", "message"),
    [
        (reply(b"<h1>Sign in to the Wi-Fi</h1>"), "the model could not be loaded"),
        (reset_after(reply(b"half", Content_Length=8)), "unavailable"),
        (reply(status=404), f"the hub has no {WEIGHTS} or onnx/model.onnx"),
        (reply(status=401), "key refused"),
    ],
    ids=["no model", "cut short", "missing", "gated"],
)
def test_a_bad_download_leaves_nothing_and_is_tried_again(from_hub, hub, kept, page, message):
    model, good = from_hub(), hub.cdn.pages[f"/blobs/{WEIGHTS}"]
    hub.cdn.pages[f"/blobs/{WEIGHTS}"] = page
    assert message in str(error_of(model.similarities, *PAIR))
    assert files_in(kept.parent) == [f".{kept.name}.lock"]
    hub.cdn.pages[f"/blobs/{WEIGHTS}"] = good
    assert understands(model.similarities(*PAIR))


def test_what_a_killed_download_left_is_not_used(from_hub, kept):
    shutil.copytree(EMBEDDER / "onnx", kept.with_name(f".{kept.name}.draft") / "stale")
    from_hub().similarities(*PAIR)
    assert files_in(kept) == [WEIGHTS, "tokenizer.json"]


def test_a_folder_that_cannot_be_written_is_a_failure(from_hub, kept):
    kept.parent.write_text("not a folder")
    assert "could not be saved" in str(error_of(from_hub().similarities, *PAIR))


def test_telemetry_is_off_before_the_runtime_starts():
    """The library is kept from loading, so that nothing is sent even if this fails."""
    script = """
import os, sys

def look(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ["ORT_DISABLE_TELEMETRY"], flush=True)
        os._exit(0)

os.environ["ORT_DISABLE_TELEMETRY"] = "0"
sys.addaudithook(look)
import gateway.models.encoder
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"
