"""Checks a deployment with whichever exa-py is installed, sync and async. See docs/api.md."""

import asyncio
import json
import sys
import warnings
from importlib.metadata import version

import checks
import httpx
from checks import KEY, QUERY, URL, Failed, Skipped, expect, first_with_text, refusal
from exa_py import AsyncExa, Exa

VERSION = version("exa-py")
IS_1X = VERSION.startswith("1.")
SCHEMA = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}


class Waited:
    """An `AsyncExa` whose calls are run to their end, so that both kinds take the same checks."""

    def __init__(self, runner, key):
        self._runner, self._exa = runner, AsyncExa(key, URL)

    def __getattr__(self, name):
        def call(*arguments, **options):
            reply = self._runner.run(getattr(self._exa, name)(*arguments, **options))
            return self._chunks(aiter(reply)) if name.startswith("stream_") else reply

        return call

    def _chunks(self, stream):
        async def next_chunk():
            return await anext(stream, None)

        while chunk := self._runner.run(next_chunk()):
            yield chunk


def searched(exa):
    search = exa.search_and_contents if IS_1X else exa.search
    return search(QUERY, num_results=3).results


def streamed(stream):
    text, citations = "", []
    try:
        for chunk in stream:
            text += chunk.content or ""
            citations += chunk.citations or []
    except Exception as error:
        raise Failed(f"broken off after {len(text)} characters: {error!r}") from error
    return cited(text, citations)


def cited(text, citations):
    expect(text.strip(), "there is no text")
    expect(citations and all(each.url for each in citations), "there are no citations")
    return text


def matching_schema(value):
    expect(isinstance(value["answer"], str), "the output does not match the schema")
    return value


def failed_status(exa, url, tag):
    reply = exa.get_contents([url])
    expect(not reply.results, "the page was served")
    [status] = reply.statuses
    expect((status.id, status.status) == (url, "error"), f"its status is {status}")
    if IS_1X:  # which drops the status's `error`
        return status.status
    expect(status.error.tag == tag, f"its tag is {status.error.tag}")
    return tag


def search(connect):
    results = searched(connect(KEY))
    expect(len(results) <= 3, "there are more results than were asked for")
    return first_with_text(results).text


def contents(connect):
    exa = connect(KEY)
    url = checks.page_url(lambda: searched(exa))
    reply = exa.get_contents([url], text=True, highlights=True)
    statuses = [(each.id, each.status) for each in reply.statuses]
    expect(statuses == [(url, "success")], f"the statuses are {reply.statuses}")
    page = first_with_text(reply.results)
    expect(page.highlights, "there are no highlights")
    return page.text


def similar(connect):
    exa = connect(KEY)
    url = checks.page_url(lambda: searched(exa))
    find = exa.find_similar_and_contents if IS_1X else exa.find_similar
    results = find(url, num_results=3).results
    expect(all(each.url != url for each in results), "the page itself is listed")
    return first_with_text(results).text


def answer(connect):
    reply = connect(KEY).answer(QUERY)
    return cited(reply.answer, reply.citations)


def answer_with_a_schema(connect):
    return matching_schema(connect(KEY).answer(QUERY, output_schema=SCHEMA).answer)


def streamed_answer(connect):
    exa = connect(KEY)
    try:
        return streamed(exa.stream_answer(QUERY))
    except httpx.ResponseNotRead:
        exa.answer(QUERY)  # async 1.x hides a stream's HTTP error, which this raises in full
        raise


def streamed_search(connect):
    stream = connect(KEY).stream_search(QUERY, num_results=3, output_schema={"type": "text"})
    return streamed(stream)


def streamed_search_with_a_schema(connect):
    stream = connect(KEY).stream_search(QUERY, num_results=3, output_schema=SCHEMA)
    return matching_schema(json.loads(streamed(stream)))


def wrong_key(connect):
    return refusal(lambda: connect(checks.WRONG_KEY).search(QUERY), 401, "INVALID_API_KEY")


def bad_request(connect):
    return refusal(lambda: connect(KEY).search(""), 400, "INVALID_REQUEST_BODY")


def unsupported_url(connect):
    return failed_status(connect(KEY), f"ftp://{URL.partition('://')[2]}/", "UNSUPPORTED_URL")


def refused_url(connect):
    if not checks.REFUSED_URL:
        raise Skipped("set SMOKE_REFUSED_URL")
    return failed_status(connect(KEY), checks.REFUSED_URL, "BLOCKED_DESTINATION")


CHECKS = [
    *(search, contents, similar, answer, answer_with_a_schema, streamed_answer),
    *(() if IS_1X else (streamed_search, streamed_search_with_a_schema)),
    *(wrong_key, bad_request, unsupported_url, refused_url),
]

if __name__ == "__main__":
    warnings.simplefilter("ignore", DeprecationWarning)  # of find_similar
    with asyncio.Runner() as runner:
        passed = [
            checks.run(f"exa-py {VERSION} sync", CHECKS, lambda key: Exa(key, URL)),
            checks.run(f"exa-py {VERSION} async", CHECKS, lambda key: Waited(runner, key)),
        ]
    sys.exit(not all(passed))
