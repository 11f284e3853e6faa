"""The authenticated forward proxy. Identities and the recorder are passed in."""

from policy.proxy.server import Proxy
from policy.proxy.shared import Timeouts, by_key

__all__ = ["Proxy", "Timeouts", "by_key"]
