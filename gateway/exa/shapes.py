"""The replies, as `/openapi.json` describes them. Tests hold real replies to these."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel


class Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, defer_build=True)


class Error(Shape):
    request_id: str
    error: str | dict[str, str] = Field(
        description="The cause and the remedy. On /chat/completions, in OpenAI's `message`."
    )
    tag: str


class PageFailure(Shape):
    tag: str
    http_status_code: int | None = Field(description="The site's own status.")
    message: str
    reason: str | None = Field(description="The gateway's reason code.")


class Result(Shape):
    id: str
    url: str
    title: str
    author: str | None = None
    published_date: str | None = None
    image: str | None = None
    favicon: str | None = None
    language: str | None = None
    snippet: str | None = Field(None, description="The search engine's excerpt.")
    text: str | None = None
    truncated: bool = False
    highlights: list[str] | None = None
    highlight_scores: list[float] | None = None
    summary: str | None = None
    subpages: list[Result] | None = None
    extras: dict[str, list[Any]] | None = None
    hidden_characters: int | None = None
    embedded: bool = False
    rendered: bool = False
    cached: bool | None = None
    crawl_date: str | None = None
    stale: bool = False
    provider: str | None = Field(None, description="The hosted extractor that read the page.")
    error: PageFailure | None = Field(None, description="Why a listed page has no contents.")


class Status(Shape):
    id: str
    status: Literal["success", "error"]
    source: Literal["cached", "crawled"] | None = None
    error: PageFailure | None = None


class CostDollars(Shape):
    total: float
    search: dict[str, float] | None = None
    contents: dict[str, float] | None = None


class Notice(Shape):
    code: str
    path: str
    message: str


class Skipped(Shape):
    provider: str
    reason: str


class Reply(Shape):
    request_id: str
    cost_dollars: CostDollars
    provider: str | None = None
    via: str | None = None
    skipped: list[Skipped] = []
    warnings: list[Notice] = []


class ListReply(Reply):
    results: list[Result]
    context: str | None = None
    search_time: float


class ContentsReply(ListReply):
    statuses: list[Status]


class Citation(Shape):
    url: str
    title: str


class Grounding(Shape):
    field: str
    citations: list[Citation]
    confidence: Literal["low", "medium", "high"]


class Output(Shape):
    content: Any
    grounding: list[Grounding]
    sources: list[Citation] = Field([], description="What marks such as [1] in the text point to.")


class SearchReply(ListReply):
    resolved_search_type: str | None = None
    output: Output | None = None


class CitingReply(Reply):
    citations: list[Result] = []
    search_suggestions_html: str | None = None


class AnswerReply(CitingReply):
    answer: Any


class ChatReply(CitingReply):
    id: str
    object: str
    created: int
    model: str
    choices: list[dict[str, Any]]


REPLIES: dict[str, type[Reply]] = {
    "/search": SearchReply,
    "/contents": ContentsReply,
    "/findSimilar": ListReply,
    "/answer": AnswerReply,
    "/chat/completions": ChatReply,
}
