"""What each tool takes. The descriptions are read by a model."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

Query = Annotated[str, Field(description="What to look for, in plain words.")]
Count = Annotated[int, Field(ge=1, le=20, description="How many results.")]


class Search(BaseModel):
    query: Query
    count: Count = 8
    sites: list[str] = Field([], description="Only these domains, such as python.org.")
    after: str = Field("", description="Only pages published since this date, as YYYY-MM-DD.")


class Similar(BaseModel):
    url: str = Field(description="A page to find others like.")
    count: Count = 8


class Answer(BaseModel):
    query: str = Field(description="The question.")
    depth: Literal["quick", "standard", "deep"] = Field(
        "standard", description="deep researches in several rounds, and can take minutes."
    )


class Fetch(BaseModel):
    url: str = Field(description="The URL to read.")
    max_length: int = Field(5000, gt=0, lt=1_000_000, description="The most characters to return.")
    start_index: int = Field(
        0, ge=0, description="Where to go on from, after a reply that was cut."
    )
    raw: bool = Field(False, description="Give the page's source, not Markdown.")
    query: str = Field("", description="Give only the passages that bear on this.")
