"""Every failure as one of Exa's errors: a status, a tag, and a message that holds the remedy."""

from collections.abc import Mapping

import structlog

from gateway.accounts.till import NoMoreCredits
from gateway.errors import Failure
from gateway.pages.errors import PageError
from gateway.search.errors import BadRequest, FeatureDisabled, NoSources, Unserved
from gateway.store.database import DatabaseError
from policy.net.errors import EgressError

log = structlog.get_logger()

PAGE_STATUSES = {
    "UNSUPPORTED_URL": 400,
    "BLOCKED_DESTINATION": 403,
    "RATE_LIMIT_EXCEEDED": 429,
    "SERVICE_OVERLOADED": 503,
    "UPSTREAM_ERROR": 503,
}


class ApiError(Failure):
    """The message holds the remedy, since some SDKs drop the tag."""

    def __init__(
        self, status: int, tag: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.tag, self.headers = status, tag, headers


def as_api_error(error: Exception, request_id: str) -> ApiError:
    match error:
        case ApiError():
            return error
        case BadRequest():
            return ApiError(400, error.tag, str(error))
        case FeatureDisabled():
            return ApiError(400, "FEATURE_DISABLED", str(error))
        case NoMoreCredits():
            return ApiError(402, "NO_MORE_CREDITS", str(error))
        case NoSources():
            return ApiError(422, "UNABLE_TO_GENERATE_RESPONSE", str(error))
        case PageError():
            return ApiError(PAGE_STATUSES.get(error.tag, 422), error.tag, str(error))
        case EgressError():
            return as_api_error(PageError.of(error), request_id)
        case Unserved():
            wait = {"Retry-After": f"{error.retry_after + 0.5:.0f}"} if error.retry_after else None
            return ApiError(503, "UPSTREAM_ERROR", str(error), wait)
        case DatabaseError():
            message = "The gateway's database cannot be used. Nothing was charged; try again."
            return ApiError(503, "SERVICE_OVERLOADED", message, {"Retry-After": "1"})
        case Failure():
            return ApiError(422, "INVALID_REQUEST", str(error))
    log.error("a request failed", request_id=request_id, exc_info=error)
    return ApiError(500, "INTERNAL_ERROR", "The gateway failed. Its log has this request's id.")
