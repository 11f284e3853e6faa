"""Builds the guard and what it stands on, from the `[network]` settings."""

import contextlib
import ssl
from collections.abc import AsyncIterator
from typing import NamedTuple

from gateway.errors import SettingsError
from gateway.settings.model import NetworkSettings
from gateway.settings.policies import upstream_url
from policy.net.dialler import Dialler
from policy.net.dns import DnsResolver
from policy.net.guard import Guard
from policy.net.own import OwnEndpoints
from policy.net.passage import Recorder
from policy.net.reactor import new_reactor
from policy.net.resolver import Resolver
from policy.net.upstream import Upstream


class Network(NamedTuple):
    guard: Guard
    operators_resolver: Resolver
    """For the operator's own endpoints, which alone may use search domains."""
    own: OwnEndpoints


@contextlib.asynccontextmanager
async def open_network(
    network: NetworkSettings, own: OwnEndpoints, recorder: Recorder
) -> AsyncIterator[Network]:
    async with contextlib.AsyncExitStack() as stack:

        def resolver(*, search: bool) -> DnsResolver:
            made = DnsResolver(
                network.dns_servers, timeout_seconds=network.dns_timeout_seconds, search=search
            )
            stack.push_async_callback(made.close)
            return made

        operators_resolver = resolver(search=True)
        reactor = stack.enter_context(contextlib.closing(new_reactor()))
        upstream = None
        if url := upstream_url(network):
            upstream = Upstream(
                url,
                operators_resolver,
                own,
                resolves_names=network.upstream_resolves_names,
                bypass=network.upstream_bypass,
            )
            await own.protect(upstream.endpoint, operators_resolver)
        dialler = Dialler(reactor, upstream=upstream, ca_file=network.ca_file)
        try:
            if network.ca_file:
                _ = dialler.tls_context  # so that a bad file stops start-up
        except OSError as error:
            problem = (
                "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            )
            raise SettingsError(f"network.ca_file: {network.ca_file}: {problem}") from error
        guard = Guard(
            resolver(search=False), dialler, recorder, endpoint_resolver=operators_resolver
        )
        yield Network(guard, operators_resolver, own)
