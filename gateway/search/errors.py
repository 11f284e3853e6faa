"""Why a request as a whole cannot be served. Each message is fit to show the caller."""

from gateway.errors import Failure


class FeatureDisabled(Failure):
    """The message says which setting would turn it on."""


class BadRequest(Failure):
    def __init__(self, message: str, tag: str = "INVALID_REQUEST") -> None:
        super().__init__(message)
        self.tag = tag


class Unserved(Failure):
    """Every provider or model that could have served has failed."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unusable(Unserved):
    """The model works, but what it wrote this time is cut short or of the wrong shape."""


class NoSources(Failure):
    pass
