"""The policy and its pinning inside proxy.py: `proxy --plugins policy.proxy_py.PolicyPlugin`."""

from policy.proxy_py.plugin import PolicyPlugin
from policy.proxy_py.startup import check_before_listening

__all__ = ["PolicyPlugin"]

check_before_listening(PolicyPlugin)
