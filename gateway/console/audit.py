"""The audit log: its sums, its records, one request's tree, and its chains."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from gateway.api.calls import Call
from gateway.audit import stats
from gateway.audit.chains import chain_statuses
from gateway.audit.filters import Filters
from gateway.audit.query import find_page, follow
from gateway.audit.registry import RegistryAltered
from gateway.audit.tree import request_tree
from gateway.console.routes import Form, Reply, filled, query_of
from gateway.console.shapes import node_as_json, overview_as_json
from gateway.exa.errors import ApiError
from gateway.hosts import hosts_named
from gateway.times import parse_moment, stamp
from policy import Verdict

_TOP = 8

When = Annotated[str, AfterValidator(lambda text: stamp(parse_moment(text)))]
Text = Annotated[str, Field(max_length=2048, pattern=r"^[^\x00]*$")]


class Picking(Form):
    client: Text | None = None
    org: Text | None = None
    user: Text | None = None
    hosts: Annotated[tuple[str, ...], PlainValidator(hosts_named), Field(alias="host")] = ()
    request_id: Annotated[Text | None, Field(alias="request")] = None
    verdict: Verdict | None = None
    event: Literal["decision", "close", "request", "auth", "admin"] | None = None
    via: Text | None = None
    reason: Text | None = None
    since: When | None = None
    until: When | None = None

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        if self.since and self.until and self.since >= self.until:
            raise ValueError("since: it must be earlier than until")
        return self

    @property
    def filters(self) -> Filters:
        return Filters(**{name: getattr(self, name) for name in Picking.model_fields})


class Paging(Picking):
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    before: Text | None = None
    after: Annotated[int, Field(ge=0, lt=2**63)] | None = None


async def overview(call: Call) -> Reply:
    found = await stats.overview(call.core.database, query_of(call, Picking).filters, _TOP)
    return overview_as_json(found)


async def records(call: Call) -> Reply:
    """A page, newest first; or with `after`, what has come since."""
    asked, database = query_of(call, Paging), call.core.database
    # The cursor is taken first, so that a tail may repeat a record of the page but misses none.
    news = await follow(database, asked.filters, asked.after, asked.limit)
    if asked.after is not None:
        return {"records": news.records[::-1], "cursor": news.cursor}
    try:
        page = await find_page(database, asked.filters, asked.limit, asked.before)
    except ValueError as error:
        raise ApiError(400, "INVALID_REQUEST", f"before: {error}") from None
    return {"records": page.records, "older": page.older, "cursor": news.cursor}


async def request(call: Call) -> Reply:
    request_id = filled(Picking, {"request": call.request.match_info["id"]}).request_id
    if not (roots := await request_tree(call.core.database, str(request_id))):
        raise ApiError(404, "NOT_FOUND", "No record has this request id.")
    return {"tree": [node_as_json(root, call.core.roster.policies) for root in roots]}


async def chains(call: Call) -> Reply:
    journal = call.core.trail.journal
    try:
        found = await chain_statuses(call.core.database, journal.folder, journal.sealer)
    except RegistryAltered as error:
        return {"chains": [], "problem": str(error)}
    problem = "the journal cannot be written" if journal.failing else None
    return {"chains": [each._asdict() for each in found], "problem": problem}
