"""Lets one process ask that all reload, and hear how it went."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import NamedTuple


class Attempt(NamedTuple):
    number: int
    problem: str | None


class Tally:
    """Kept by whoever gives the orders. It answers once every process has tried."""

    def __init__(self) -> None:
        self._latest: dict[int, Attempt] = {}
        self._watched: deque[tuple[int, Callable[[Attempt], None]]] = deque()

    def watch(self, number: int, answer: Callable[[Attempt], None]) -> None:
        self._watched.append((number, answer))

    def note(self, seat: int, attempt: Attempt) -> None:
        self._latest[seat] = attempt
        self._settle()

    def forget(self, seat: int) -> None:
        del self._latest[seat]
        self._settle()

    def _settle(self) -> None:
        attempts = self._latest.values()
        while self._watched and all(each.number >= self._watched[0][0] for each in attempts):
            number, answer = self._watched.popleft()
            answer(Attempt(number, next((each.problem for each in attempts if each.problem), None)))


class Wishes:
    """Kept by each process. Answers come in the order of asking."""

    def __init__(self, ask: Callable[[], None]) -> None:
        self._ask = ask
        self._waiting: deque[asyncio.Future[str | None]] = deque()

    def make(self) -> asyncio.Future[str | None]:
        self._waiting.append(outcome := asyncio.get_running_loop().create_future())
        self._ask()
        return outcome

    def answer(self, attempt: Attempt) -> None:
        if not (outcome := self._waiting.popleft()).cancelled():
            outcome.set_result(attempt.problem)
