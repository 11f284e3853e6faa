"""The authenticated forward proxy. Identities and the recorder are passed in."""

from policy.proxy.server import Proxy
from policy.proxy.shared import Timeouts

__all__ = ["Proxy", "Timeouts"]
