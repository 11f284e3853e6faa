"""Keeps proxy.py from starting in a way that would go round the policy."""

import functools
from argparse import Namespace
from collections.abc import Iterator

from proxy import Proxy
from proxy.common.utils import tls_interception_enabled
from proxy.core.base import TcpUpstreamConnectionHandler
from proxy.http import HttpProtocolHandler
from proxy.http.proxy import HttpProxyBasePlugin

from policy.proxy_py.flags import policy_from, remember_ports

_PROXY_PLUGINS = b"HttpProxyBasePlugin"


def check_before_listening(plugin: type) -> None:
    """proxy.py makes a plugin for each connection and has no start-up hook, so this adds one."""
    listen = Proxy.setup

    @functools.wraps(listen)
    def setup(self: Proxy) -> None:
        if any(issubclass(each, plugin) for each in self.flags.plugins[_PROXY_PLUGINS]):
            remember_ports(self.flags)
            if problems := "; ".join(_problems(self.flags, plugin)):
                raise SystemExit(f"egressgate: {problems}")
        listen(self)

    Proxy.setup = setup  # type: ignore[method-assign]


def _problems(flags: Namespace, plugin: type) -> Iterator[str]:
    if not hasattr(flags, "policy_allow"):
        # proxy.py looks for a plugin's flags only in the word that follows `--plugins`.
        yield "write --plugins, a space, and then the plugins with commas between them"
        return
    try:
        policy_from(flags)
    except ValueError as error:
        yield str(error)
    if flags.enable_conn_pool:
        yield "remove --enable-conn-pool: the pool looks names up again, unjudged"
    if flags.threadless and not flags.local_executor:
        yield "remove --local-executor 0: in that mode proxy.py hangs on Python 3.14"
    if tls_interception_enabled(flags):
        yield "remove --ca-key-file: the plugin cannot judge intercepted tunnels"
    if flags.disable_http_proxy or flags.work_klass is not HttpProtocolHandler:
        yield "remove --disable-http-proxy and --work-klass: the plugin would not be asked"
    *earlier, last = flags.plugins[_PROXY_PLUGINS]
    if not issubclass(last, plugin):
        yield f"list {plugin.__name__} last: {last.__name__} could change what it has judged"
    for each in (*earlier, last):
        if not issubclass(each, plugin) and each.resolve_dns is not HttpProxyBasePlugin.resolve_dns:
            yield f"remove {each.__name__}: it chooses addresses by itself"
    for kind in flags.plugins.values():
        for each in kind:
            if issubclass(each, TcpUpstreamConnectionHandler):
                yield f"remove {each.__name__}: it opens connections by itself"
