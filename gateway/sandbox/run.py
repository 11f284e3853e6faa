"""One run from start to end: the sandbox, the proxy that serves it, and the records."""

import contextlib
import os
import resource
import time
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

from gateway.chores import Schedule, keeping_house
from gateway.core import Core, open_core
from gateway.errors import Failure
from gateway.listening import bound_endpoint, raise_descriptor_limit
from gateway.sandbox.bubblewrap import Bubblewrap
from gateway.sandbox.child import Child, fill_standard_streams
from gateway.sandbox.holdings import places_held, secret_variables
from gateway.sandbox.mounts import Cover
from gateway.sandbox.refusals import Refusals
from gateway.sandbox.services import SERVICE_VARIABLES, places_of_services
from gateway.sandbox.ticket import Ticket
from gateway.sandbox.variables import proxy_variables
from gateway.settings import Settings
from policy import Reason, Verdict
from policy.net.identity import Caller, new_request_id
from policy.proxy import Proxy, Timeouts

_WATCH_SECONDS = 0.1
_UNCONFINED = (
    "running unconfined: the command may ignore the proxy and reach anything unrecorded, "
    "and can read and change the gateway's secrets, settings and audit log"
)


class Run:
    def __init__(
        self,
        settings: Settings,
        settings_file: Path | None,
        tell: Callable[[str], None],
        *,
        confined: bool,
    ) -> None:
        fill_standard_streams()
        self._settings, self._settings_file = settings, settings_file
        self._tell, self._confined = tell, confined
        withheld = secret_variables(settings) | (SERVICE_VARIABLES if confined else set())
        self._environment = {name: os.environ[name] for name in os.environ.keys() - withheld}
        self._descriptor_limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._uncovered: Path | None = None

    async def perform(self, command: Sequence[str], client: str | None) -> int:
        """Gives the command's exit status. Raises `Failure` if it is not to be run."""
        raise_descriptor_limit()
        async with open_core(self._settings) as core:
            ticket = Ticket(core, client)
            caller = Caller(ticket.identity, new_request_id(), "cli")
            _require_scope(core, caller)
            core.guard.recorder = refusals = Refusals(core.recorder)
            status = await self._attend(core, ticket, caller, command, refusals)
        for summary in refusals.summaries():
            self._tell(summary)
        if self._uncovered:
            self._tell(f"the command was killed: {self._uncovered} was replaced, and so not hidden")
        return status

    async def _attend(
        self, core: Core, ticket: Ticket, caller: Caller, command: Sequence[str], refusals: Refusals
    ) -> int:
        identity, sandbox = ticket.identity, self._sandbox()
        # Only the program is recorded: its arguments may hold secrets.
        facts = {"request_id": caller.request_id, "client": identity.name, "org": identity.org}
        about = facts | {"program": command[0], "confined": self._confined}
        async with contextlib.AsyncExitStack() as stack:
            child = stack.enter_context(contextlib.closing(Child(sandbox, self._environment)))
            listener = await child.prepare(self._descriptor_limits)
            endpoint = bound_endpoint(listener)
            timeouts = Timeouts(**self._settings.proxy.model_dump())
            proxy = Proxy(core.guard, ticket.authenticate, timeouts, expects_challenges=True)
            stack.push_async_callback(proxy.close)
            proxy.listen(listener)

            chores: Schedule = {
                "indexing the journal": (1, core.trail.keep_indexed),
                "looking up our own services": (30, core.protect_own_services),
            }
            if sandbox:
                chores["watching the covers"] = _WATCH_SECONDS, lambda: self._watch(sandbox, child)
            else:
                core.own.add(endpoint)
            await stack.enter_async_context(keeping_house(core, chores))

            written = self._settings.policies[identity.policy.name]
            variables = proxy_variables(ticket.proxy_url(endpoint), identity.policy, written)
            core.recorder.admin("run_started", **about)
            started = time.monotonic()
            status = await child.run(command, self._environment | variables)
        duration_ms = round((time.monotonic() - started) * 1000)
        core.recorder.admin(
            "run_ended",
            **about,
            exit_status=status,
            refused=refusals.total,
            duration_ms=duration_ms,
        )
        return status

    def _sandbox(self) -> Bubblewrap | None:
        if not self._confined:
            self._tell(_UNCONFINED)
            return None
        held = places_held(self._settings, self._settings_file)
        sandbox = Bubblewrap(chain(held, places_of_services()))
        if sandbox.mounts.cover_of(Path.cwd()) is Cover.READ_ONLY:
            self._tell("the working directory is read-only: the gateway loads code from there")
        return sandbox

    def _watch(self, sandbox: Bubblewrap, child: Child) -> None:
        if path := sandbox.mounts.uncovered():
            self._uncovered = path
            child.kill()


def _require_scope(core: Core, caller: Caller) -> None:
    if "proxy" not in caller.identity.scopes:
        refusal = {"verdict": Verdict.DENY, "reason": Reason.MISSING_SCOPE}
        core.recorder.request(caller, "run", 403, served=False, **refusal)
        raise Failure(f'the client {caller.identity.name} lacks the "proxy" scope')
