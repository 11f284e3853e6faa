"""The gateway: settings, keys, the audit journal and the API, on top of the policy engine."""

__version__ = "0.1.0"
