"""The body of `POST /contents`, as Exa's clients send it."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from gateway.cache.freshness import STORED_ONLY, USUAL, Freshness
from gateway.extract.document import Options, Section, Verbosity

MAX_URLS = 100
_LIVECRAWL = {
    None: USUAL,
    "auto": USUAL._replace(stale_on_failure=True),
    "fallback": USUAL._replace(stale_on_failure=True),
    "preferred": Freshness(0, stale_on_failure=True),
    "always": Freshness(0),
    "never": STORED_ONLY,
}

Urls = Annotated[
    list[Annotated[str, Field(max_length=2048)]], Field(min_length=1, max_length=MAX_URLS)
]
Sections = Annotated[list[Section | Literal["unspecified"]], Field(max_length=16)] | None
HowMany = Annotated[int, Field(ge=0, le=1000)] | None


class ExaModel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow")


class TextOptions(ExaModel):
    max_characters: Annotated[int, Field(ge=1, le=5_000_000)] | None = None
    include_html_tags: bool | None = None
    verbosity: Verbosity | None = None
    include_sections: Sections = None
    exclude_sections: Sections = None


class ExtrasOptions(ExaModel):
    links: HowMany = None
    rich_links: HowMany = None
    image_links: HowMany = None
    rich_image_links: HowMany = None
    code_blocks: HowMany = None


class ContentsRequest(ExaModel):
    urls: Urls | None = None
    ids: Urls | None = None
    text: TextOptions | None = TextOptions()
    extras: ExtrasOptions | None = None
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

    def freshness(self) -> Freshness:
        hours = self.max_age_hours
        wanted = _LIVECRAWL[self.livecrawl]
        if hours is not None:
            wanted = STORED_ONLY if hours < 0 else Freshness(hours * 3600)
        return wanted._replace(
            timeout_seconds=self.livecrawl_timeout and self.livecrawl_timeout / 1000
        )

    def options(self) -> Options:
        text = self.text or TextOptions.model_construct(max_characters=1)
        include, exclude = (
            [section for section in sections or () if section != "unspecified"]
            for sections in (text.include_sections, text.exclude_sections)
        )
        return Options(
            text.max_characters,
            text.verbosity or "compact",
            include,
            exclude,
            bool(text.include_html_tags),
            self.extras is not None,
        )
