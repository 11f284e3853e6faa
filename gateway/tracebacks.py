"""Failures are kept as results, or in cycles, and their frames would keep whole bodies."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Coroutine
from typing import ParamSpec, TypeVar

from policy.net.errors import EgressError

_P = ParamSpec("_P")
_T = TypeVar("_T")


def without_tracebacks(
    expected: type[Exception],
) -> Callable[[Callable[_P, Awaitable[_T]]], Callable[_P, Coroutine[object, object, _T]]]:
    """For work whose `expected` errors, like the network's, are never logged with their frames."""

    def decorate(work: Callable[_P, Awaitable[_T]]) -> Callable[_P, Coroutine[object, object, _T]]:
        @functools.wraps(work)
        async def wrapper(*arguments: _P.args, **options: _P.kwargs) -> _T:
            try:
                return await work(*arguments, **options)
            except (expected, EgressError, asyncio.CancelledError) as error:
                _forget_frames(error)
                raise

        return wrapper

    return decorate


def _forget_frames(error: BaseException | None) -> None:
    if error and error.__traceback__:
        error.__traceback__ = None
        _forget_frames(error.__cause__)
        _forget_frames(error.__context__)
