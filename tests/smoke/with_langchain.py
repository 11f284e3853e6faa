"""Checks a deployment with langchain-exa's retriever and tools. See docs/api.md."""

import sys
from importlib.metadata import version

import checks
from checks import KEY, QUERY, URL, Skipped, expect, first_with_text, refusal
from langchain_exa import ExaFindSimilarResults, ExaSearchResults, ExaSearchRetriever
from langsmith import tracing_context


def made(kind, key=KEY, **options):
    part = kind(exa_api_key=key, exa_base_url=URL, **options)
    # The search tool does not declare `exa_base_url`, so a release could drop it unnoticed.
    expect(part.client.base_url == URL, "it would call Exa's own service")
    return part


def results_of(tool, key=KEY, **arguments):
    reply = made(tool, key).invoke(arguments | {"num_results": 3, "text_contents_options": True})
    if isinstance(reply, str):  # how a tool reports an error
        raise ValueError(reply)
    return reply.results


def retriever():
    documents = made(ExaSearchRetriever, k=3, highlights=True).invoke(QUERY)
    read = [each for each in documents if each.page_content.strip()]
    expect(read, "no document has text")
    expect(all(each.metadata["url"] for each in documents), "a document has no URL")
    expect(any(each.metadata.get("highlights") for each in read), "there are no highlights")
    return read[0].page_content


def search_tool():
    return first_with_text(results_of(ExaSearchResults, query=QUERY)).text


def similar_tool():
    url = checks.page_url(lambda: results_of(ExaSearchResults, query=QUERY))
    results = results_of(ExaFindSimilarResults, url=url)
    expect(all(each.url != url for each in results), "the page itself is listed")
    return first_with_text(results).text


def wrong_key():
    stranger = made(ExaSearchRetriever, checks.WRONG_KEY)
    return refusal(lambda: stranger.invoke(QUERY), 401, "INVALID_API_KEY")


def bad_request():
    return refusal(lambda: results_of(ExaSearchResults, query=""), 400, "INVALID_REQUEST_BODY")


def refused_url():
    if not (url := checks.REFUSED_URL):
        raise Skipped("set SMOKE_REFUSED_URL")
    return refusal(lambda: results_of(ExaFindSimilarResults, url=url), 403, "BLOCKED_DESTINATION")


CHECKS = [retriever, search_tool, similar_tool, wrong_key, bad_request, refused_url]

if __name__ == "__main__":
    with tracing_context(enabled=False):  # whatever the operator's environment says
        passed = checks.run(f"langchain-exa {version('langchain-exa')}", CHECKS)
    sys.exit(not passed)
