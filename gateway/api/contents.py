"""`POST /contents`, as Exa's clients send it and read it."""

import asyncio
from typing import Annotated, Any, Literal, Self

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from gateway.api.calls import Call, needs
from gateway.api.wire import ApiError, json_response, read_body
from gateway.core import Core
from gateway.pages.reader import Page, PageError
from policy.net.identity import Caller

MAX_URLS = 100
_MAX_WARNINGS = 20
_NOT_OFFERED = (
    "highlights",
    "summary",
    "subpages",
    "extras",
    "context",
    "compliance",
    "snapshotAsOf",
    "crawledBeforeDate",
)

Urls = Annotated[
    list[Annotated[str, Field(max_length=2048)]], Field(min_length=1, max_length=MAX_URLS)
]
Json = dict[str, Any]


class ExaModel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow")


class TextOptions(ExaModel):
    max_characters: Annotated[int, Field(ge=1, le=5_000_000)] | None = None


class ContentsRequest(ExaModel):
    urls: Urls | None = None
    ids: Urls | None = None
    text: TextOptions | None = TextOptions()
    max_age_hours: Annotated[int, Field(ge=-1, le=720)] | None = None
    livecrawl: Literal["never", "fallback", "preferred", "always", "auto"] | None = None
    livecrawl_timeout: Annotated[int, Field(ge=1, le=90_000)] | None = None
    user_identifier: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")] | None = None

    @field_validator("text", mode="before")
    @classmethod
    def _switch_or_options(cls, value: object) -> object:
        return {} if value is True or value is None else None if value is False else value

    @field_validator("urls", "ids", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _names_its_pages_once(self) -> Self:
        if (self.urls is None) == (self.ids is None):
            raise ValueError("give exactly one of urls and ids")
        return self


@needs("contents")
async def contents(call: Call) -> web.Response:
    asked = await read_body(call.request, ContentsRequest)
    _refuse_what_is_not_offered(asked)
    call.caller = call.caller._replace(user=asked.user_identifier)
    reply = await read_contents(call.core, call.caller, asked)
    pages = len(reply["results"])
    call.served = bool(pages)
    call.facts |= {"pages": pages, "failed": len(reply["statuses"]) - pages}
    reply |= {"costDollars": {"total": 0}, "searchTime": call.milliseconds}
    warnings = _warnings(asked)
    return json_response(reply | {"warnings": warnings} if warnings else reply)


async def read_contents(core: Core, caller: Caller, asked: ContentsRequest) -> Json:
    caller = caller._replace(via="fetch", scope="contents")
    wanted = asked.urls or asked.ids or []
    async with asyncio.TaskGroup() as group:
        reads = {
            url: group.create_task(_read(core, caller, url, asked)) for url in dict.fromkeys(wanted)
        }
    outcomes = [(url, reads[url].result()) for url in wanted]
    return {
        "requestId": caller.request_id,
        "results": [
            _result(url, page, asked.text) for url, page in outcomes if isinstance(page, Page)
        ],
        "statuses": [_status(url, outcome) for url, outcome in outcomes],
    }


def _refuse_what_is_not_offered(asked: ContentsRequest) -> None:
    if asked.livecrawl and asked.max_age_hours is not None:
        raise ApiError(400, "INVALID_REQUEST", "Send maxAgeHours or livecrawl, not both.")
    for field in _NOT_OFFERED:
        if (asked.model_extra or {}).get(field) not in (None, False):
            message = f"This gateway does not offer {field}. Leave it out, and ask for text."
            raise ApiError(400, "FEATURE_DISABLED", message)


async def _read(core: Core, caller: Caller, url: str, asked: ContentsRequest) -> Page | PageError:
    if asked.livecrawl == "never" or asked.max_age_hours == -1:
        return PageError("SOURCE_NOT_AVAILABLE", "Only a stored copy was wanted, and none is kept.")
    timeout_seconds = asked.livecrawl_timeout and asked.livecrawl_timeout / 1000
    try:
        return await core.reader.read(url, caller, timeout_seconds)
    except PageError as error:
        return error


def _result(asked_for: str, page: Page, text: TextOptions | None) -> Json:
    document = page.document
    result: Json = {"id": asked_for, "url": page.url, "title": document.title}
    if text:
        result["text"] = document.text[: text.max_characters]
        if len(result["text"]) < len(document.text):
            result["truncated"] = True
    return result


def _status(asked_for: str, outcome: Page | PageError) -> Json:
    if isinstance(outcome, Page):
        return {"id": asked_for, "status": "success", "source": "crawled"}
    error = {"tag": outcome.tag, "httpStatusCode": outcome.status, "message": str(outcome)}
    return {"id": asked_for, "status": "error", "error": error | {"reason": outcome.reason}}


def _warnings(asked: ContentsRequest) -> list[Json]:
    ignored = [
        f"{parent}/{name.replace('~', '~0').replace('/', '~1')}"
        for parent, model in (("", asked), ("/text", asked.text))
        for name, value in ((model and model.model_extra) or {}).items()
        if value not in (None, False)
    ]
    message = "This gateway does not use this field."
    return [
        {"code": "IGNORED_FIELD", "path": path, "message": message}
        for path in ignored[:_MAX_WARNINGS]
    ]
