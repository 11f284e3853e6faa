"""Failures are kept as results, or in cycles, and their frames would keep whole bodies."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Coroutine

from policy.net.errors import EgressError


def without_tracebacks[**P, T](
    expected: type[Exception],
) -> Callable[[Callable[P, Awaitable[T]]], Callable[P, Coroutine[object, object, T]]]:
    """For work whose `expected` errors, like the network's, are never logged with their frames."""

    def decorate(work: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[object, object, T]]:
        @functools.wraps(work)
        async def wrapper(*arguments: P.args, **options: P.kwargs) -> T:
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
