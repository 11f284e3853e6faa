"""The bodies that Exa's clients send. A field that is null is one that was not sent."""

import re
from datetime import UTC, datetime, time
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic.alias_generators import to_camel

from gateway.extract.document import Section, Verbosity
from gateway.providers.shapes import MAX_QUERY_CHARACTERS, MAX_RESULTS
from gateway.search.errors import BadRequest
from gateway.search.filters import Site
from gateway.search.nesting import MAX_LEVELS, is_too_deep

MAX_URLS = MAX_SUBPAGES = 100
MAX_CHARACTERS, MAX_EXTRAS, MAX_AGE_HOURS, MAX_MILLISECONDS = 5_000_000, 1000, 720, 90_000
MAX_PROMPT_CHARACTERS = 200_000  # an answer has one price, however much the model must read

_MAX_PROBLEMS_SHOWN = 5
_MAX_SITE_CHARACTERS = 2048
_TAGS = {"numResults": "INVALID_NUM_RESULTS", "subpages": "SUBPAGES_LIMIT_EXCEEDED"}
_BARE_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def _switch(value: object) -> object:
    return {} if value is True else None if value is False else value


def _one_or_many(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _site(value: object) -> Site:
    if not isinstance(value, str):
        raise ValueError("write a domain, such as example.com or example.com/docs")
    if len(value) > _MAX_SITE_CHARACTERS:
        raise ValueError(f"it may have {_MAX_SITE_CHARACTERS} characters")
    return Site.parse(value)


def _moment(value: object, info: ValidationInfo) -> datetime:
    """With no zone, UTC. A bare date that ends a range takes in its whole day."""
    try:
        moment = datetime.fromisoformat(text := str(value).strip())
        if _BARE_DATE.fullmatch(text) and str(info.field_name).startswith("end"):
            moment = datetime.combine(moment, time.max)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except ValueError, OverflowError:
        raise ValueError("write an ISO 8601 date, such as 2026-11-30") from None


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it must not be blank")
    return text


def _location(value: object) -> object:
    return {"country": value} if isinstance(value, str) else value


Json = dict[str, Any]
Text = Annotated[str, Field(max_length=MAX_QUERY_CHARACTERS)]
Words = Annotated[Text, AfterValidator(_not_blank)]
Prompt = Annotated[str, Field(max_length=MAX_PROMPT_CHARACTERS)]
Urls = Annotated[list[str], Field(min_length=1, max_length=MAX_URLS), BeforeValidator(_one_or_many)]
Domains = Annotated[
    list[Annotated[Site, PlainValidator(_site, json_schema_input_type=str)]], Field(max_length=1200)
]
Phrases = Annotated[
    list[Annotated[str, Field(max_length=4096)]],
    Field(max_length=50),
    BeforeValidator(_one_or_many),
]
Targets = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=100)]],
    Field(max_length=100),
    BeforeValidator(_one_or_many, json_schema_input_type=str | list[str]),
]
Moment = Annotated[datetime, PlainValidator(_moment, json_schema_input_type=str)]
Sections = Annotated[list[Section | Literal["unspecified"]], Field(max_length=16)]
HowMany = Annotated[int, Field(ge=0, le=MAX_EXTRAS)]
Characters = Annotated[int, Field(ge=1, le=MAX_CHARACTERS)]
AnswerModel = Literal["exa", "exa-fast", "exa-pro", "exa-research"]


class ExaModel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow", defer_build=True)


class TextOptions(ExaModel):
    max_characters: Characters | None = None
    include_html_tags: bool | None = None
    verbosity: Verbosity | None = None
    include_sections: Sections | None = None
    exclude_sections: Sections | None = None


class HighlightOptions(ExaModel):
    query: Text | None = None
    max_characters: Characters | None = None
    num_sentences: Annotated[int, Field(ge=1, le=1000)] | None = None


class SummaryOptions(ExaModel):
    query: Text | None = None
    json_schema: Json | None = Field(None, alias="schema")


class ContextOptions(ExaModel):
    max_characters: Characters | None = None


class ExtrasOptions(ExaModel):
    links: HowMany | None = None
    rich_links: HowMany | None = None
    image_links: HowMany | None = None
    rich_image_links: HowMany | None = None
    code_blocks: HowMany | None = None


def _switched(options: type[ExaModel]) -> BeforeValidator:
    return BeforeValidator(_switch, json_schema_input_type=bool | options | None)


Context = Annotated[ContextOptions | None, _switched(ContextOptions)]


class ContentOptions(ExaModel):
    text: Annotated[TextOptions | None, _switched(TextOptions)] = None
    highlights: Annotated[HighlightOptions | None, _switched(HighlightOptions)] = None
    summary: Annotated[SummaryOptions | None, _switched(SummaryOptions)] = None
    context: Context = None
    extras: ExtrasOptions | None = None
    subpages: Annotated[int, Field(ge=0, le=MAX_SUBPAGES)] | None = None
    subpage_target: Targets | None = None
    max_age_hours: Annotated[int, Field(ge=-1, le=MAX_AGE_HOURS)] | None = None
    livecrawl: Literal["never", "fallback", "preferred", "always", "auto"] | None = None
    livecrawl_timeout: Annotated[int, Field(ge=1, le=MAX_MILLISECONDS)] | None = None
    filter_empty_results: bool | None = None


class Location(ExaModel):
    country: Annotated[str, Field(pattern=r"^[A-Za-z]{2}$")] | None = None


UserLocation = Annotated[
    Location, BeforeValidator(_location, json_schema_input_type=str | Location)
]


class Request(ExaModel):
    user_identifier: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")] | None = None
    provider: Annotated[str, Field(max_length=64)] | None = Field(
        None, description="Ours: use this one of the role's providers, and no other."
    )


class ContentsRequest(Request, ContentOptions):
    urls: Urls | None = None
    ids: Urls | None = None

    @model_validator(mode="before")
    @classmethod
    def _text_unless_told_otherwise(cls, body: object) -> object:
        if isinstance(body, dict) and body.get("text") is None:
            return body | {
                "text": all(body.get(each) in (None, False) for each in ("highlights", "summary"))
            }
        return body

    @model_validator(mode="after")
    def _names_its_pages_once(self) -> Self:
        if (self.urls is None) == (self.ids is None):
            raise ValueError("give exactly one of urls and ids")
        return self


class Listing(Request):
    """What `/search` and `/findSimilar` share."""

    num_results: Annotated[int, Field(ge=1, le=MAX_RESULTS)] | None = None
    category: Annotated[str, Field(max_length=100)] | None = None
    include_domains: Domains | None = None
    exclude_domains: Domains | None = None
    start_published_date: Moment | None = None
    end_published_date: Moment | None = None
    include_text: Phrases | None = None
    exclude_text: Phrases | None = None
    user_location: UserLocation | None = None
    moderation: bool | None = None
    contents: Annotated[ContentOptions | None, _switched(ContentOptions)] = None
    context: Context = None


class SearchRequest(Listing):
    query: Words
    type: Annotated[str, Field(max_length=100)] | None = None
    objective: Annotated[str, Field(max_length=4096)] | None = None
    additional_queries: Annotated[list[Words], Field(max_length=10)] | None = None
    output_schema: Json | None = None
    system_prompt: Prompt | None = None
    stream: bool | None = None


class SimilarRequest(Listing):
    url: str
    exclude_source_domain: bool | None = None


class Asking(Request):
    """What `/answer` and `/chat/completions` share."""

    model: AnswerModel | None = None
    stream: bool | None = None
    text: bool | None = None
    system_prompt: Prompt | None = None
    output_schema: Json | None = None
    user_location: UserLocation | None = None


class AnswerRequest(Asking):
    query: Annotated[Prompt, AfterValidator(_not_blank)]


class Part(ExaModel):
    text: str = ""


class Message(ExaModel):
    role: str
    content: str | Annotated[list[Part], Field(fail_fast=True)] | None = None

    @property
    def words(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content)
        return self.content or ""


class ChatRequest(Asking):
    messages: Annotated[list[Message], Field(min_length=1, fail_fast=True)]
    response_format: Json | None = Field(None, alias="response_format")


def validated[Model: BaseModel](model: type[Model], body: object) -> Model:
    """Raises `BadRequest`."""
    if is_too_deep(body):
        raise BadRequest(f"The body has over {MAX_LEVELS} levels.", "INVALID_REQUEST_BODY")
    try:
        return model.model_validate(body)
    except ValidationError as error:
        found = error.errors(include_input=False)[:_MAX_PROBLEMS_SHOWN]
    problems = []
    for problem in found:
        field = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ")
        message = "Input should be an object" if problem["type"] == "model_type" else message
        problems.append(f"{field}: {message}" if field else message)
    tag = _TAGS.get(str(found[0]["loc"][-1]) if found[0]["loc"] else "", "INVALID_REQUEST_BODY")
    raise BadRequest(f"Invalid request body: {'; '.join(problems)}.", tag)
