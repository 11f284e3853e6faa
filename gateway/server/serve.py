"""Starts the gateway: in this process, or in several workers."""

import asyncio
import signal
from pathlib import Path

import uvloop

from gateway.listening import raise_descriptor_limit
from gateway.memory import share_one_heap
from gateway.server.process import Orders, Post, run_process
from gateway.server.reloads import Attempt, Tally, Wishes
from gateway.server.sockets import Sockets
from gateway.server.supervisor import Supervisor
from gateway.settings.load import SettingsSource


def serve(config: Path | None) -> None:
    raise_descriptor_limit()
    share_one_heap()
    signal.signal(signal.SIGHUP, lambda *_: None)  # until there is something to reload
    source = SettingsSource(config)
    settings = source.load()
    sockets = Sockets(settings)
    if settings.server.workers > 1:
        Supervisor(source, settings, sockets).run()
        return

    async def alone() -> None:
        orders, loop = Orders(), asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGHUP, orders.reload.set)
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, orders.stop.set)
        tally = Tally()

        def order_reload() -> None:
            orders.reloads_ordered += 1
            tally.watch(orders.reloads_ordered, wishes.answer)
            orders.reload.set()

        def note_reload(problem: str | None) -> None:
            tally.note(0, Attempt(orders.reloads_begun, problem))

        wishes = Wishes(order_reload)
        post = Post(sockets, orders, lambda _: sockets.announce(), note_reload, wishes.make)
        await run_process(source, settings, post)

    uvloop.run(alone())
