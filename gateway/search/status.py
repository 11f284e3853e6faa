"""How each provider stands, and a trial call that shows whether it works."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from gateway.models.service import Prompt, Ranker, Reranker, Writer
from gateway.providers.faults import Fault, ProviderError
from gateway.providers.link import Link
from gateway.providers.service import Answerer, Extractor, Searcher, Service
from gateway.providers.shapes import Found, Query, Question
from gateway.providers.tidy import tidy_hit
from gateway.search.catalog import STORED
from gateway.search.inquiry import Desk, Inquiry
from gateway.search.routing import SWITCHED_OFF, Seat, calling
from gateway.settings import Settings
from gateway.settings.services import ROLES

_TRIAL_QUERY, _TRIAL_URL = "tide tables", "https://example.com/"


class Standing(NamedTuple):
    name: str
    kind: str
    status: Literal["ready", "needs key", "failing", "off"]
    roles: list[str]
    detail: str | None = None
    fault: Fault | None = None
    failed_engines: Sequence[str] = ()
    silent_engines: Sequence[str] = ()
    """These three are known after a trial."""


async def standings(desk: Desk, org: str = "default") -> list[Standing]:
    """`failing` means that its last call, by any process, failed."""
    settings, catalog, reports = desk.settings, desk.catalog, await desk.health.reports()
    found = []
    for name, written in settings.providers.items():
        standing = Standing(name, written.kind, "ready", _roles_of(desk, name))
        problem, when = reports.get(name, (None, None))
        if not written.enabled:
            standing = standing._replace(status="off", detail=f"providers.{name}.enabled is off")
        elif not settings.search.enabled and isinstance(
            catalog.profiles[name].service, Searcher | Answerer
        ):
            standing = standing._replace(status="off", detail=SWITCHED_OFF)
        elif not catalog.key(name, org):
            standing = standing._replace(status="needs key", detail=catalog.lacking_keys[name])
        elif problem:
            standing = standing._replace(status="failing", detail=f"{problem}, at {when}")
        found.append(standing)
    lack = None if await desk.stored.has_pages(org) else "nothing has been crawled"
    lack = lack if settings.search.enabled else SWITCHED_OFF
    return [
        *found,
        Standing(STORED, "built in", "off" if lack else "ready", _roles_of(desk, STORED), lack),
    ]


async def tried(inquiry: Inquiry, standing: Standing) -> Standing:
    """After one real call for each thing that it is used for. The provider may bill for them."""
    catalog, name = inquiry.desk.catalog, standing.name
    key = catalog.key(name, inquiry.caller.identity.org)
    if standing.status == "off" or not key:
        return standing
    seat, service = Seat(name, catalog.profiles[name], key), catalog.profiles[name].service
    uses = {"search" if use == "research" else use for use in standing.roles}
    notes = []
    for use in sorted(uses or {"search" if isinstance(service, Searcher) else "answer"}):
        try:
            async with calling(inquiry, seat, None):
                link = seat.link(inquiry, use if use in ROLES else "model")
                if use == "search" and isinstance(service, Searcher):
                    found = await service.search(link, Query(_TRIAL_QUERY, 3), 0)
                    standing = standing._replace(
                        failed_engines=found.failed_engines, silent_engines=found.silent_engines
                    )
                    notes.append(f"search: {_counted(found)}")
                else:
                    notes.append(f"{use}: {await _try(service, link, use, inquiry.settings)}")
        except ProviderError as error:
            return standing._replace(status="failing", detail=f"{use}: {error}", fault=error.fault)
    return standing._replace(status="ready", detail="; ".join(notes))


def _roles_of(desk: Desk, name: str) -> list[str]:
    models = {"llm": desk.settings.llm.provider, "embeddings": desk.settings.embeddings.provider}
    roles: list[str] = [role for role in ROLES if name in desk.catalog.order(role)]
    return roles + [use for use, provider in models.items() if provider == name]


def _counted(found: Found) -> str:
    results = f"{sum(bool(tidy_hit(hit)) for hit in found.hits)} results"
    return (
        f"{results}, none from {', '.join(found.failed_engines)}"
        if found.failed_engines
        else results
    )


async def _try(service: Service, link: Link, use: str, settings: Settings) -> str:
    llm, embeddings = settings.llm, settings.embeddings
    match use, service:
        case "contents", Extractor():
            return f"read {len(await service.contents(link, [_TRIAL_URL], float('inf')))} of 1 page"
        case "answer", Answerer():
            answer = await service.answer(link, Question("What causes the tides?", "fast"))
            return f"{len(answer.citations)} citations"
        case "llm", Writer():
            for model in dict.fromkeys(filter(None, (llm.model, llm.fast_model, llm.strong_model))):
                await service.write(link, model, Prompt("Be brief.", "Say hello.", 16))
        case "embeddings", Reranker() if embeddings.rerank_model:
            await service.relevances(link, embeddings.rerank_model, _TRIAL_QUERY, ["High water"])
        case "embeddings", Ranker() if embeddings.model:
            await service.similarities(link, embeddings.model, _TRIAL_QUERY, ["High water"])
        case _:
            return "not tried, since nothing uses it"
    return "it answered"
