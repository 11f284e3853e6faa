"""A real LLM: llama.cpp's server at $LLAMA_SERVER, with the GGUF file at $LLAMA_MODEL."""

import contextlib
import os
import socket
import subprocess
import tempfile

import httpx
import pytest

from tests.rig.waiting import eventually


@contextlib.contextmanager
def llama_server(*options):
    """Yields the base URL, which ends in /v1. The server takes any model name, and no key."""
    program, model = os.environ.get("LLAMA_SERVER"), os.environ.get("LLAMA_MODEL")
    if not (program and model):
        pytest.skip("set LLAMA_SERVER to llama.cpp's llama-server, and LLAMA_MODEL to a GGUF file")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    place = ["--host", "127.0.0.1", "--port", str(port)]
    command = [program, "-m", model, *place, "-c", "4096", "-t", "1", "-np", "1", *options]

    def is_ready():
        if server.poll() is not None:
            log.seek(0)
            pytest.fail(f"llama-server ended:\n{log.read()[-2000:].decode(errors='replace')}")
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success

    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdout=log, stderr=log) as server,
    ):
        try:
            eventually(is_ready, 60)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()
