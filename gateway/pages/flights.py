"""Fetches under way, which others in the same organisation may wait for."""

import asyncio
import contextlib
from collections.abc import Iterator

from gateway.pages.errors import PageError
from gateway.pages.fetcher import Fetched
from gateway.pages.job import Job
from policy.net.errors import Unreachable


class Flight:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.fetched: Fetched | None = None
        self.failure: Exception | None = None
        self.landed = asyncio.Event()

    def failure_for(self, job: Job) -> Exception | None:
        """The site's failure, if `job` would have met it too."""
        ours, theirs = (
            (each.caller.identity.policy, each.place, each.options) for each in (self.job, job)
        )
        return self.failure if ours == theirs else None


class Flights:
    def __init__(self) -> None:
        self._under_way: dict[tuple[str, str], Flight] = {}

    def find(self, job: Job) -> Flight | None:
        return self._under_way.get(_key(job))

    @contextlib.contextmanager
    def lead(self, job: Job) -> Iterator[Flight]:
        flight = self._under_way[_key(job)] = Flight(job)
        try:
            yield flight
        except (PageError, Unreachable) as error:
            # A refusal needs a record for each caller, and a hurry is the leader's own.
            flight.failure = None if job.is_out_of_time else error
            raise
        finally:
            del self._under_way[_key(job)]
            flight.landed.set()


def _key(job: Job) -> tuple[str, str]:
    return job.caller.identity.org, job.place.url
