"""The authenticated forward proxy. Identities and the recorder are passed in."""

from policy.net.limits import Timeouts
from policy.proxy.server import Proxy
from policy.proxy.shared import by_key

__all__ = ["Proxy", "Timeouts", "by_key"]
