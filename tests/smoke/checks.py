"""What the Python smoke programs share: their settings, and a line for each check."""

import json
import os
import sys


def _required(name):
    # Given no URL or key, an SDK falls back on Exa's own service and on $EXA_API_KEY.
    return os.environ.get(name) or sys.exit(f"Set {name}.")


URL = _required("EGRESSGATE_URL").rstrip("/")
KEY = _required("EGRESSGATE_API_KEY")
QUERY = os.environ.get("SMOKE_QUERY") or "What causes spring tides?"
PAGE_URL = os.environ.get("SMOKE_PAGE_URL")
REFUSED_URL = os.environ.get("SMOKE_REFUSED_URL")
REQUIRE_ALL = os.environ.get("SMOKE_REQUIRE_ALL") == "1"
WRONG_KEY = "not-a-key"

_SHOWN_CHARACTERS = 100


class Failed(Exception):
    pass


class Skipped(Exception):
    pass


def expect(condition, problem):
    if not condition:
        raise Failed(problem)


def shown(value):
    """As JSON in ASCII, so that no page can write to the terminal."""
    return json.dumps(value[:_SHOWN_CHARACTERS] if isinstance(value, str) else value)


def first_with_text(results):
    """On the real web some pages cannot be read, so one is enough."""
    expect(results, "there are no results")
    expect(all(each.url and each.id for each in results), "a result has no URL or id")
    read = [each for each in results if (each.text or "").strip()]
    expect(read, "no result has text")
    return read[0]


def page_url(search):
    """The operator's page, or else one that `search()` could read."""
    try:
        return PAGE_URL or first_with_text(search()).url
    except Exception as error:
        if _is_disabled(error):
            raise Skipped("search is disabled, so set SMOKE_PAGE_URL") from error
        raise


def refusal(call, status, tag):
    try:
        call()
    except ValueError as error:
        if f"status code {status}" in str(error) and tag in str(error):
            return f"{status} {tag}"
        raise
    raise Failed("the request was served")


def run(client, checks, *arguments):
    """Whether none failed. Words on the command line choose checks by name."""
    passed = True
    for check in checks:
        name = check.__name__.replace("_", " ")
        if not all(word in name for word in sys.argv[1:]):
            continue
        try:
            verdict, detail = "ok", shown(check(*arguments))
        except Exception as error:
            excused = isinstance(error, Skipped) or _is_disabled(error)
            verdict = "skip" if excused and not REQUIRE_ALL else "FAIL"
            detail = json.dumps(str(error) if isinstance(error, Failed | Skipped) else repr(error))
        print(f"{verdict:4} {client}: {name}: {detail}", flush=True)
        passed &= verdict != "FAIL"
    return passed


def _is_disabled(error):
    return "FEATURE_DISABLED" in str(error)
