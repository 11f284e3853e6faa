"""The guard behind a blocking call: proxy.py's hooks cannot await, so it has a thread to itself."""

import asyncio
import contextlib
import json
import logging
import threading
from argparse import Namespace
from typing import ClassVar

from policy.net.errors import EgressError
from policy.net.passage import Passage
from policy.net.standalone import Ruling, open_guard
from policy.proxy_py.flags import policy_from

_log = logging.getLogger("policy.proxy_py")
_PATIENCE_SECONDS = 15  # a lookup gives up long before this; it keeps a fault from hanging a worker


def log_ruling(ruling: Ruling) -> None:
    request_id, destination, decision = ruling
    record = {
        "request_id": request_id,
        "destination": destination and str(destination),
        "verdict": decision.verdict,
        "reason": decision.reason,
        "rule": decision.rule,
        "addresses": [address.text for address in decision.addresses],
    }
    level = logging.INFO if decision.passes else logging.WARNING
    _log.log(level, "egressgate %s", json.dumps(record))


class Judge:
    _making: ClassVar = threading.Lock()

    @classmethod
    def of_this_worker(cls, flags: Namespace) -> Judge:
        """Made on first use, because a thread would not survive proxy.py's forking."""
        with cls._making:
            if not hasattr(flags, "policy_judge"):
                flags.policy_judge = cls(flags)
        judge: Judge = flags.policy_judge
        return judge

    def __init__(self, flags: Namespace) -> None:
        self.policy = policy_from(flags)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._held_open = contextlib.AsyncExitStack()  # for the life of the worker
        opening = self._held_open.enter_async_context(
            open_guard(flags.policy_dns_server, log_ruling)
        )
        self._guard = asyncio.run_coroutine_threadsafe(opening, self._loop).result()

    def admit(self, passage: Passage) -> None:
        """Gives the passage its decision, or raises `EgressError`."""
        asyncio.run_coroutine_threadsafe(self._admit(passage), self._loop).result()

    async def _admit(self, passage: Passage) -> None:
        outcome = _Outcome()
        try:
            self._guard.admit(passage, outcome)
            await asyncio.wait_for(outcome, _PATIENCE_SECONDS)
        finally:
            self._guard.release(passage)


class _Outcome(asyncio.Future[None]):
    def admitted(self) -> None:
        self.set_result(None)

    def stopped(self, error: EgressError) -> None:
        self.set_exception(error)
