"""Calls the language and embedding models: tiers, turns, private pages and structured replies."""

import contextlib
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import orjson

from gateway.models.service import (
    Completion,
    ModelService,
    OnText,
    Prompt,
    Ranker,
    Reranker,
    Writer,
)
from gateway.providers.faults import ProviderError
from gateway.providers.link import Link
from gateway.search.errors import FeatureDisabled, Unserved, Unusable
from gateway.search.inquiry import Inquiry
from gateway.search.routing import Seat, calling, deadline, why_no_llm
from gateway.search.schemas import Schema
from policy import Url
from policy.net.resolver import LookupFailed

Tier = Literal["fast", "default", "strong"]

KEPT_PRIVATE = "a private page goes to an outside service only with llm.send_private_pages = true"

_ROLE = "model"
_TRIES = 2


class Task(NamedTuple):
    tier: Tier
    system: str
    user: str
    private: bool = False
    """It holds text from a private address."""


def require_llm(inquiry: Inquiry, field: str) -> None:
    if lack := why_no_llm(inquiry):
        raise FeatureDisabled(f"{field} {lack}.")


async def llm_takes_private_pages(inquiry: Inquiry) -> bool:
    seat = _seat(inquiry, inquiry.settings.llm.provider)
    return seat is not None and await _takes_private_pages(inquiry, seat)


async def write(
    inquiry: Inquiry, task: Task, on_text: OnText | None = None, schema: Schema | None = None
) -> Completion:
    """Raises `Unserved`."""
    llm = inquiry.settings.llm
    seat = _seat(inquiry, llm.provider)
    assert seat  # noqa: S101
    service = _service(seat)
    assert isinstance(service, Writer)  # noqa: S101
    model = {"fast": llm.fast_model, "strong": llm.strong_model}.get(task.tier) or llm.model or ""
    prompt = Prompt(task.system, task.user, llm.max_tokens, schema.expanded if schema else None)
    link = _link(inquiry, seat, private=task.private)
    async with inquiry.desk.llm_slots.slot(inquiry.caller.identity.name):
        if wait := inquiry.desk.health.of(seat.account).barred_seconds:
            raise Unserved(f"The model of {seat.name} is rate limited.", wait)
        try:
            async with calling(inquiry, seat, None):
                completion = await service.write(link, model, prompt, on_text)
        except ProviderError as error:
            raise Unserved(
                f"The model of {seat.name} failed: {error}.", error.retry_after
            ) from error
    if not completion.text.strip():
        raise Unusable("The model wrote nothing within llm.max_tokens.")
    return completion


async def write_structured(inquiry: Inquiry, task: Task, schema: Schema) -> Any:
    """A value that matches the schema. Raises `Unserved`."""
    # Some servers hold a model to a schema without showing it the names and descriptions.
    shape = f"Reply with JSON alone, matching this schema: {orjson.dumps(schema.expanded).decode()}"
    task = task._replace(system=f"{task.system}\n\n{shape}")
    for _ in range(_TRIES):
        completion = await write(inquiry, task, schema=schema)
        with contextlib.suppress(ValueError):
            return schema.read(completion.text)
        if completion.cut:
            raise Unusable("The model's reply did not fit in llm.max_tokens.")
        task = task._replace(system=f"{task.system}\n\nA reply that breaks the schema is useless.")
    raise Unusable("The model's reply did not match the schema.")


def has_ranker(inquiry: Inquiry) -> bool:
    return _seat(inquiry, inquiry.settings.embeddings.provider) is not None


async def relevance(
    inquiry: Inquiry, query: str, texts: Sequence[str], *, private: bool, path: str
) -> list[float] | None:
    """A model's score for each text. None if there is no model, or it may not or cannot say."""
    settings = inquiry.settings.embeddings
    if not (seat := _seat(inquiry, settings.provider)) or not texts:
        return None
    problem = inquiry.desk.health.of(seat.account).problem
    if private and not await _takes_private_pages(inquiry, seat):
        problem = KEPT_PRIVATE
    elif not inquiry.desk.health.of(seat.account).resting:
        service, link = _service(seat), _link(inquiry, seat, private=private)
        try:
            async with calling(inquiry, seat, deadline(inquiry.settings.search.timeout_seconds)):
                if settings.rerank_model and isinstance(service, Reranker):
                    return await service.relevances(link, settings.rerank_model, query, texts)
                if settings.model and isinstance(service, Ranker):
                    return await service.similarities(link, settings.model, query, texts)
        except ProviderError as error:
            problem = str(error)
    inquiry.warn("APPROXIMATED_FIELD", path, f"Ranked by words alone. {seat.name}: {problem}.")
    return None


def _seat(inquiry: Inquiry, name: str | None) -> Seat | None:
    catalog = inquiry.desk.catalog
    key = catalog.key(name) if name else None
    return Seat(name, catalog.profiles[name], key) if name and key else None


def _service(seat: Seat) -> ModelService:
    assert seat.profile  # noqa: S101
    assert isinstance(seat.profile.service, ModelService)  # noqa: S101
    return seat.profile.service


def _link(inquiry: Inquiry, seat: Seat, *, private: bool) -> Link:
    """With private text, the guard itself refuses to dial a public address."""
    return seat.link(
        inquiry, _ROLE, private=private and not inquiry.settings.llm.send_private_pages
    )


async def _takes_private_pages(inquiry: Inquiry, seat: Seat) -> bool:
    service = _service(seat)
    if inquiry.settings.llm.send_private_pages or service.is_local or not seat.profile:
        return True
    grant = seat.profile.grant(_ROLE, keyed=False, private=True)
    destination = Url.parse(service.base_url(_ROLE)).destination
    try:
        return (await inquiry.desk.guard.decide(grant, destination)).passes
    except LookupFailed:
        return False
