"""The operators' smoke programs, and so Exa's own clients, against a running gateway."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.exa.conftest import FILLER, article
from tests.rig.wire import KEY

ROOT = Path(__file__).parents[2]
SMOKE, OLD_PYTHON = ROOT / "tests/smoke", ROOT / ".venv-langchain/bin/python"
PROGRAMS = {
    "exa-py": (sys.executable, SMOKE / "with_exa_py.py"),
    "exa-py-1": (OLD_PYTHON, SMOKE / "with_exa_py.py"),
    "langchain": (OLD_PYTHON, SMOKE / "with_langchain.py"),
    "exa-js": ("node", SMOKE / "with_exa_js.js"),
}
CLIENTS = {
    "exa-py": ["exa-py 2 sync", "exa-py 2 async"],
    "exa-py-1": ["exa-py 1 sync", "exa-py 1 async"],
    "langchain": ["langchain-exa 1"],
    "exa-js": ["exa-js"],
}

PAGE = "Les marées de vive-eau, 大潮, come twice a month 🌊."
ANSWER = "Deux fois par mois,\u2028à la pleine lune: 大潮 🌊 [1]."
OUTPUT = {"answer": ANSWER.removesuffix(" [1].")}

ERRORS = {"wrong key": "401", "bad request": "400"}
EXA_1 = ERRORS | {
    **dict.fromkeys(("search", "contents", "similar"), PAGE),
    **dict.fromkeys(("answer", "streamed answer"), ANSWER),
    **dict.fromkeys(("unsupported url", "refused url"), "error"),
    "answer with a schema": OUTPUT,
}
EXA_2 = EXA_1 | {
    "streamed search": ANSWER,
    "streamed search with a schema": OUTPUT,
    "unsupported url": "UNSUPPORTED_URL",
    "refused url": "BLOCKED_DESTINATION",
}
LANGCHAIN = ERRORS | {
    **dict.fromkeys(("retriever", "search tool", "similar tool"), PAGE),
    "refused url": "BLOCKED_DESTINATION",
}
EXPECTED = {"exa-py": EXA_2, "exa-py-1": EXA_1, "langchain": LANGCHAIN, "exa-js": EXA_2}


@pytest.fixture
def deployment(fresh):
    fresh.pages = fresh.publish(*(article(f"Tides {n}", PAGE, FILLER) for n in range(2)))
    fresh.list(f"{fresh.url}/gone")  # LangChain's retriever fails whole on a result with no text
    fresh.llm.reply = lambda prompt: json.dumps(OUTPUT) if prompt.schema else ANSWER
    fresh.gateway.configure(llm={"send_private_pages": True})
    return fresh


def run(world, program, *words, **settings):
    """Tracing is on, and the canary stands for LangSmith and, as the proxy, for every other host."""
    if program == "exa-js" and not (shutil.which("node") and (SMOKE / "node_modules").exists()):
        pytest.skip("exa-js is absent: install node and npm, and run `make test`")
    if OLD_PYTHON in PROGRAMS[program] and not OLD_PYTHON.exists():
        pytest.skip("langchain-exa is absent: run `make test`")
    canary = f"http://{world.canary.authority}"
    env = {
        **dict.fromkeys(("http_proxy", "https_proxy", "LANGSMITH_ENDPOINT"), canary),
        "no_proxy": "127.0.0.1",
        "LANGSMITH_TRACING": "true",
        "LANGSMITH_API_KEY": "unused",
        "EGRESSGATE_URL": f"{world.gateway.urls['api']}/",
        "EGRESSGATE_API_KEY": KEY,
        "SMOKE_REFUSED_URL": f"{canary}/",
    }
    return world.gateway.program(*PROGRAMS[program], *words, env=env | settings)


def outcomes(done, status):
    """The verdict and detail of each check, by the client's major version and the check's name."""
    assert done.returncode == status, done.stdout + done.stderr
    lines = re.findall(r"^(\w+) +(.*?): (.*?): (.*)$", done.stdout, re.MULTILINE)
    return {
        (re.sub(r"\.\S+", "", client), name): (verdict, json.loads(detail))
        for verdict, client, name, detail in lines
    }


@pytest.mark.parametrize("program", PROGRAMS)
def test_every_check_passes_and_the_text_arrives_whole(deployment, program):
    deployment.gateway.start()
    seen, expected = outcomes(run(deployment, program, SMOKE_REQUIRE_ALL="1"), 0), EXPECTED[program]
    assert seen.keys() == {(client, name) for client in CLIENTS[program] for name in expected}
    for (_, name), (verdict, detail) in seen.items():
        assert verdict == "ok"
        assert detail == OUTPUT if expected[name] is OUTPUT else expected[name] in detail


@pytest.mark.parametrize("program", ["exa-py", "exa-py-1", "exa-js"])
def test_a_stream_that_breaks_raises_in_the_client(deployment, program):
    deployment.gateway.start()
    deployment.llm.mode = "breaks_mid_stream"
    seen = outcomes(run(deployment, program, "streamed"), 1)
    for client in CLIENTS[program]:
        for name in {"streamed answer", "streamed search"} & EXPECTED[program].keys():
            assert re.match(r"broken off after [1-9]", seen[client, name][1])
    assert {verdict for verdict, _ in seen.values()} == {"FAIL"}


@pytest.mark.parametrize("program", ["exa-py-1", "exa-js"])
def test_a_disabled_feature_is_skipped_unless_everything_is_required(deployment, program):
    deployment.gateway.configure(llm=None, search={"enabled": False}).start()
    seen = outcomes(run(deployment, program, SMOKE_PAGE_URL=deployment.pages[0]), 0)
    passed = {name for (_, name), (verdict, _) in seen.items() if verdict == "ok"}
    assert passed == {"contents", "unsupported url", "refused url", *ERRORS}
    required = outcomes(run(deployment, program, "answer", SMOKE_REQUIRE_ALL="1"), 1)
    assert {verdict for verdict, _ in required.values()} == {"FAIL"}
