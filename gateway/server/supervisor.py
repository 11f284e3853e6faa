"""Keeps `server.workers` processes running, and passes signals on to them.

Workers take orders from a pipe and ignore signals: a terminal or a service manager signals the
whole group, and a second SIGTERM means "do not wait".
"""

import asyncio
import contextlib
import functools
import multiprocessing
import os
import signal
import socket
import sys
import time
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import NamedTuple

import structlog
import uvloop

from gateway.api.board import Board
from gateway.errors import Failure
from gateway.memory import settle_in
from gateway.server.process import Orders, Post, run_process
from gateway.server.reloads import Attempt, Tally, Wishes
from gateway.server.sockets import Sockets
from gateway.settings import Settings
from gateway.settings.load import SettingsSource

log = structlog.get_logger()

_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
_RESTART_SECONDS = 1
_STOP = 0
"""Any other order is the number of a reload."""
_RELOAD_WANTED = "reload"


class _Worker(NamedTuple):
    process: BaseProcess
    pipe: Connection


class Supervisor:
    def __init__(self, source: SettingsSource, settings: Settings, sockets: Sockets) -> None:
        self._source, self._settings, self._sockets = source, settings, sockets
        self._board = Board(settings.server.workers)
        self._workers: dict[int, _Worker] = {}
        self._due = dict.fromkeys(range(settings.server.workers), 0.0)
        self._starting = set(self._due)
        self._reloads_ordered = self._reloads_held = 0
        """The second is the number of the reload that gave `_settings`."""
        self._tally = Tally()
        self._stopping = False
        self._failure: Failure | None = None

    def run(self) -> None:
        signals, wakeup = socket.socketpair()
        wakeup.setblocking(False)
        signal.set_wakeup_fd(wakeup.fileno())
        for number in _SIGNALS:
            signal.signal(number, lambda *_: None)
        settle_in()
        while self._workers or self._due:
            for seat in [seat for seat, when in self._due.items() if when <= time.monotonic()]:
                self._start(seat)
            pipes = [worker.pipe for worker in self._workers.values()]
            ready = wait([signals, *pipes], _RESTART_SECONDS if self._due else None)
            for seat in [seat for seat, worker in self._workers.items() if worker.pipe in ready]:
                self._hear(seat)
            for received in signals.recv(64) if signals in ready else b"":
                self._reloads_ordered += received == signal.SIGHUP
                self._order(self._reloads_ordered if received == signal.SIGHUP else _STOP)
        if self._failure:
            raise self._failure

    def _start(self, seat: int) -> None:
        try:
            ours = self._fork(seat)
        except OSError as error:  # the other workers must not fall with this one
            log.error("a worker could not start", problem=error.strerror)
            self._due[seat] = time.monotonic() + _RESTART_SECONDS
            return
        del self._due[seat]
        self._tally.note(seat, Attempt(self._reloads_held, None))
        if self._reloads_held < self._reloads_ordered:
            _send(ours, self._reloads_ordered)

    def _fork(self, seat: int) -> Connection:
        ours, theirs = multiprocessing.Pipe()
        process = multiprocessing.get_context("fork").Process(
            target=self._work, args=(seat, theirs)
        )
        self._workers[seat] = _Worker(process, ours)  # first, so that the worker closes our end
        with theirs:
            try:
                process.start()
            except OSError:
                self._workers.pop(seat).pipe.close()
                raise
        return ours

    def _hear(self, seat: int) -> None:
        try:
            news = self._workers[seat].pipe.recv()
        except EOFError, OSError:
            return self._bury(seat)
        if news == _RELOAD_WANTED:
            self._reloads_ordered += 1
            answer = functools.partial(_send, self._workers[seat].pipe)
            self._tally.watch(self._reloads_ordered, answer)
            self._order(self._reloads_ordered)
        elif isinstance(news, Attempt):
            self._tally.note(seat, news)
        elif not isinstance(news, Failure):
            # A later worker starts from the last good settings, whatever the file says by then.
            if news[0] > self._reloads_held:
                self._reloads_held, self._source, self._settings = news
            self._starting.discard(seat)
            if not self._starting:
                self._sockets.announce()
        elif self._starting:
            self._failure = news
        else:
            log.error("a worker could not start", problem=str(news))
        return None

    def _bury(self, seat: int) -> None:
        process, pipe = self._workers.pop(seat)
        pipe.close()
        process.join()
        self._tally.forget(seat)
        if self._stopping:
            return
        if self._starting:
            self._failure = self._failure or Failure("a worker died while the gateway started")
            self._order(_STOP)
        else:
            log.error("a worker died; starting another", status=process.exitcode)
            self._due[seat] = time.monotonic() + _RESTART_SECONDS

    def _order(self, order: int) -> None:
        if order == _STOP:
            self._stopping = True
            self._due.clear()
            self._sockets.close()
        for worker in self._workers.values():
            _send(worker.pipe, order)

    def _work(self, seat: int, pipe: Connection) -> None:
        """In the new process."""
        signal.set_wakeup_fd(-1)
        for worker in self._workers.values():
            worker.pipe.close()
        self._board.take_seat(seat)
        tell = functools.partial(_send, pipe)

        async def work() -> None:
            orders, wishes = Orders(), Wishes(lambda: tell(_RELOAD_WANTED))
            asyncio.get_running_loop().add_reader(pipe.fileno(), _take_order, pipe, orders, wishes)
            os.set_blocking(pipe.fileno(), True)  # uvloop turned it off, and settings can be long
            post = Post(
                self._sockets,
                orders,
                lambda settings: tell((orders.reloads_begun, self._source, settings)),
                lambda problem: tell(Attempt(orders.reloads_begun, problem)),
                wishes.make,
                self._board,
                self._sockets.for_chrome[seat],
            )
            await run_process(self._source, self._settings, post)

        try:
            uvloop.run(work())
        except Failure as error:
            tell(error)
            sys.exit(1)


def _send(pipe: Connection, message: object) -> None:
    with contextlib.suppress(OSError):
        pipe.send(message)


def _take_order(pipe: Connection, orders: Orders, wishes: Wishes) -> None:
    try:
        order = pipe.recv()
    except EOFError, OSError:  # the supervisor was killed
        asyncio.get_running_loop().remove_reader(pipe.fileno())
        order = _STOP
    if isinstance(order, Attempt):
        wishes.answer(order)
        return
    orders.reloads_ordered = max(orders.reloads_ordered, order)
    (orders.stop if order == _STOP else orders.reload).set()
