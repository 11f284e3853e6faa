"""`POST /contents`, as Exa's clients send it and read it."""

from datetime import UTC, datetime
from typing import Any

from aiohttp import web

from gateway.accounts.money import as_dollars
from gateway.api.calls import Call, needs
from gateway.api.contents_request import ContentsRequest, ExtrasOptions
from gateway.api.wire import ApiError, json_response, read_body
from gateway.core import Core
from gateway.extract.document import Document
from gateway.pages.errors import PageError
from gateway.pages.job import Page
from gateway.pages.wire import describe
from gateway.tasks import side_by_side
from gateway.times import stamp
from policy.net.identity import Caller

_MAX_WARNINGS = 20
_NOT_OFFERED = (
    "highlights",
    "summary",
    "subpages",
    "context",
    "compliance",
    "snapshotAsOf",
    "crawledBeforeDate",
)

Json = dict[str, Any]


@needs("contents")
async def contents(call: Call) -> web.Response:
    asked = await read_body(call.request, ContentsRequest)
    _refuse_what_is_not_offered(asked)
    call.caller = call.caller._replace(user=asked.user_identifier)
    reply, facts = await read_contents(call.core, call.caller, asked)
    call.served = bool(reply["results"])
    call.facts |= facts
    reply |= {"searchTime": call.milliseconds}
    warnings = _warnings(asked)
    return json_response(reply | {"warnings": warnings} if warnings else reply)


async def read_contents(core: Core, caller: Caller, asked: ContentsRequest) -> tuple[Json, Json]:
    """The reply, and what the audit log is to say of it."""
    caller = caller._replace(via="fetch", scope="contents")
    wanted = asked.urls or asked.ids or []
    distinct, prices = list(dict.fromkeys(wanted)), core.till.prices
    async with core.till.bill(caller, prices.contents(len(distinct) * bool(asked.text))) as bill:
        read = await side_by_side(_read(core, caller, url, asked) for url in distinct)
        bill.cost = prices.contents(sum(isinstance(each, Page) for each in read) * bool(asked.text))
    by_url, cost = dict(zip(distinct, read, strict=True)), as_dollars(bill.cost.total)
    outcomes = [(url, by_url[url]) for url in wanted]
    results = [_result(page, asked) for _, page in outcomes if isinstance(page, Page)]
    statuses = [_status(url, outcome) for url, outcome in outcomes]
    hidden = sum(
        (each.document if isinstance(each, Page) else each).hidden_characters
        for _, each in outcomes
    )
    facts = {
        "pages": len(results),
        "failed": len(wanted) - len(results),
        "hidden_characters": hidden,
        "cost": cost,
    }
    reply = {"requestId": caller.request_id, "results": results, "statuses": statuses}
    return reply | {"costDollars": {"total": cost, "contents": {"text": cost}}}, facts


def _refuse_what_is_not_offered(asked: ContentsRequest) -> None:
    if asked.livecrawl and asked.max_age_hours is not None:
        raise ApiError(400, "INVALID_REQUEST", "Send maxAgeHours or livecrawl, not both.")
    for field in _NOT_OFFERED:
        if (asked.model_extra or {}).get(field) not in (None, False):
            message = f"This gateway does not offer {field}. Leave it out, and ask for text."
            raise ApiError(400, "FEATURE_DISABLED", message)


async def _read(core: Core, caller: Caller, url: str, asked: ContentsRequest) -> Page | PageError:
    try:
        return await core.reader.read(url, caller, asked.options(), asked.freshness())
    except PageError as error:
        return error


def _result(page: Page, asked: ContentsRequest) -> Json:
    result = {"id": page.id, "url": page.url, **describe(page.document)}
    result |= {"crawlDate": stamp(datetime.fromtimestamp(page.fetched, UTC)), "cached": page.cached}
    if page.stale:
        result["stale"] = True
    if not asked.text:
        del result["text"]
        result.pop("truncated", None)
    if asked.extras:
        result["extras"] = _extras(page.document, asked.extras)
    return result


def _extras(document: Document, wanted: ExtrasOptions) -> Json:
    found: Json = {
        "links": [url for url, _ in document.links],
        "richLinks": [{"url": url, "anchor": text} for url, text in document.links],
        "imageLinks": [url for url, _ in document.images],
        "richImageLinks": [{"url": url, "alt": text} for url, text in document.images],
        "codeBlocks": [{"text": code, "source": name} for code, name in document.code_blocks],
    }
    counts = wanted.model_dump(by_alias=True)
    return {name: items[: counts[name]] for name, items in found.items() if counts[name]}


def _status(asked_for: str, outcome: Page | PageError) -> Json:
    if isinstance(outcome, Page):
        return {
            "id": asked_for,
            "status": "success",
            "source": "cached" if outcome.cached else "crawled",
        }
    error = {"tag": outcome.tag, "httpStatusCode": outcome.status, "message": str(outcome)}
    return {"id": asked_for, "status": "error", "error": error | {"reason": outcome.reason}}


def _warnings(asked: ContentsRequest) -> list[Json]:
    ignored = [
        f"{parent}/{name.replace('~', '~0').replace('/', '~1')}"
        for parent, model in (("", asked), ("/text", asked.text), ("/extras", asked.extras))
        for name, value in ((model and model.model_extra) or {}).items()
        if value not in (None, False)
    ]
    message = "This gateway does not use this field."
    return [
        {"code": "IGNORED_FIELD", "path": path, "message": message}
        for path in ignored[:_MAX_WARNINGS]
    ]
