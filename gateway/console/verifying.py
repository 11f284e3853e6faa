"""Verifies the journal by running the command, since a worker has a proxy's traffic to carry."""

import asyncio
import contextlib
import os
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE

import orjson

from gateway.api.calls import Call
from gateway.console.editor import EDITOR
from gateway.console.routes import Reply
from gateway.errors import Failure
from gateway.files import exists
from gateway.settings.load import variable_for

# -P keeps the working directory, which an agent may own, off the import path.
_COMMAND = (sys.executable, "-P", "-m", "gateway", "audit", "verify", "--json")
_one_at_a_time = asyncio.Lock()


async def verify(call: Call) -> Reply:
    file = call.request.app[EDITOR].path
    config = ("--config", str(file)) if exists(file) else ()
    # The file may name another folder by now, which a restart would bring in.
    in_use = {variable_for(("server", "data_dir")): str(call.core.settings.server.data_dir)}
    async with _one_at_a_time:
        process = await asyncio.create_subprocess_exec(
            *_COMMAND,
            *config,
            env=os.environ | in_use,
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
            start_new_session=True,
        )
        try:
            output, complaint = await process.communicate()
        except asyncio.CancelledError:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    try:
        return dict(orjson.loads(output))
    except ValueError:
        why = complaint.decode(errors="replace").strip()[-1000:]
        raise Failure(f"The log could not be verified. {why}") from None
