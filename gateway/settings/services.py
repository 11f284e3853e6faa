"""The settings of outside services: provider profiles, the roles that they fill, and models."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from gateway.settings.values import (
    HeaderText,
    Items,
    Name,
    Seconds,
    SecretReference,
    Section,
    Word,
)
from policy import Url

Kind = Literal[
    "searxng", "exa", "brave", "tavily", "serpapi", "gemini", "parallel", "querit", "seltz",
    "tinyfish", "openai", "cohere", "onnx",
]  # fmt: skip
Engine = Literal["google", "bing", "duckduckgo", "brave", "yandex"]
Role = Literal["search", "research", "contents", "answer"]

KINDS: tuple[Kind, ...] = get_args(Kind)
ROLES: tuple[Role, ...] = get_args(Role)

MODEL_KINDS = ("openai", "cohere", "onnx")
ONLY_FOR = {
    "engines": "searxng",
    "keyless": "tavily",
    "forward": "exa",
    "model": "gemini",
    "research_agent": "gemini",
    "api_version": "gemini",
    "max_tokens_field": "openai",
}


def _endpoint(text: str) -> str:
    url = Url.parse(text)
    if url.userinfo or "?" in url.target:
        raise ValueError("an endpoint has no user, password or query; a key goes in `key`")
    return str(url).rstrip("/")


Endpoint = Annotated[str, AfterValidator(_endpoint)]
PathSegment = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$")]
ModelName = Annotated[str, Field(min_length=1, max_length=4096)]
Order = Items[Name]


class ProviderSettings(Section):
    kind: Word[Kind]
    enabled: bool = True
    endpoint: Endpoint | None = None
    key: SecretReference | None = None
    auth_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")] | None = None
    user_agent: HeaderText | None = None
    timeout_seconds: Annotated[float, Field(gt=0, le=600)] = 30
    allow_cleartext: bool = False
    engines: Items[Word[Engine]] = ("yandex",)
    keyless: bool = False
    forward: bool = False
    model: PathSegment = "gemini-3.8-flash"
    research_agent: PathSegment = "deep-research-preview-04-2026"
    api_version: PathSegment = "v1beta"
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for setting in sorted(self.model_fields_set & ONLY_FOR.keys()):
            if ONLY_FOR[setting] != self.kind:
                raise ValueError(f'{setting} is only for kind = "{ONLY_FOR[setting]}"')
        if not self.engines:
            raise ValueError(f"engines must name some of {', '.join(get_args(Engine))}")
        if self.keyless and self.key:
            raise ValueError("give a key or keyless = true, not both")
        return self


class RoleOverrides(Section):
    search: Order | None = None
    research: Order | None = None
    contents: Order | None = None
    answer: Order | None = None


class RoleSettings(RoleOverrides):
    search: Order = ("stored",)
    contents: Order = ("native",)
    answer: Order = ("native",)
    orgs: dict[Name, RoleOverrides] = Field(default_factory=dict)
    clients: dict[Name, RoleOverrides] = Field(default_factory=dict)


class SearchSettings(Section):
    enabled: bool = True
    timeout_seconds: Seconds = 45
    page_timeout_seconds: Seconds = 10
    answer_timeout_seconds: Seconds = 120
    rest_seconds: Seconds = 30


class ResearchSettings(Section):
    max_sources: Annotated[int, Field(ge=1, le=200)] = 20
    max_iterations: Annotated[int, Field(ge=1, le=10)] = 3
    timeout_seconds: Seconds = 540


class LlmSettings(Section):
    provider: Name | None = None
    model: ModelName | None = None
    fast_model: ModelName | None = None
    strong_model: ModelName | None = None
    context_characters: Annotated[int, Field(ge=1000, le=2_000_000)] = 12_000
    max_tokens: Annotated[int, Field(ge=16, le=100_000)] = 2048
    concurrency: Annotated[int, Field(ge=1, le=1024)] = 8
    send_private_pages: bool = False

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.provider and not self.model:
            raise ValueError("a provider needs a model")
        if not self.provider and (self.model or self.fast_model or self.strong_model):
            raise ValueError("a model needs a provider")
        return self


class EmbeddingSettings(Section):
    provider: Name | None = None
    model: ModelName | None = None
    rerank_model: ModelName | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.provider) != bool(self.model or self.rerank_model):
            raise ValueError("a provider needs a model, and a model a provider")
        return self


def with_kinds(table: dict[str, Any]) -> dict[str, Any]:
    """A profile named after a kind is of that kind. For a model, naming the kind is enough."""
    if not isinstance(providers := table.get("providers", {}), dict):
        return table
    sections = (table.get(name) for name in ("llm", "embeddings"))
    named = [section.get("provider") for section in sections if isinstance(section, dict)]
    implied: dict[str, Any] = {name: {} for name in MODEL_KINDS if name in named}
    return table | {
        "providers": {
            name: {"kind": name} | each if name in KINDS and isinstance(each, dict) else each
            for name, each in (implied | providers).items()
        }
    }
