"""Running jobs side by side."""

import asyncio
from collections.abc import Coroutine, Iterable


async def side_by_side[T](jobs: Iterable[Coroutine[object, object, T]]) -> list[T]:
    """Their results, in order. The first error ends the rest, and is raised as itself."""
    listed = list(jobs)
    if len(listed) == 1:
        return [await listed[0]]
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job) for job in listed]
    except ExceptionGroup as errors:
        first = errors.exceptions[0]
        raise first from first.__cause__
    return [task.result() for task in tasks]
