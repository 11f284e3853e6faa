import re
import time
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.providers.shapes import Extracted, Hit
from gateway.providers.tidy import MAX_SNIPPET_CHARACTERS, MAX_TITLE_CHARACTERS, tidy_hit, tidy_page

URL = "https://a.example/"


def snippet(text):
    return tidy_hit(Hit(URL, snippet=text)).snippet


def published(value):
    return tidy_hit(Hit(URL, published=value)).published


@pytest.mark.parametrize(
    "url",
    [
        "javascript:go()",
        "ftp://a.example/",
        "data:,x",
        "/a",
        "a.example",
        "",
        None,
        7,
        "http://\ud800/",
    ],
    ids=ascii,
)
def test_only_web_urls_are_kept(url):
    assert tidy_hit(Hit(url)) is None
    assert tidy_hit(Hit(URL, image=url)).image is None


def test_urls_are_canonical_and_hold_no_login():
    url, canonical = "HTTPS://me:pw@A.Example.:443/x/../a b?q=1#top", f"{URL}a%20b?q=1"
    assert tidy_hit(Hit(url, "T", image=url)) == Hit(canonical, "T", image=canonical)


@pytest.mark.parametrize("odd", [None, 7, True, ["a"], {"a": 1}, " <b></b> "])
def test_odd_fields_are_tolerated_and_a_title_is_derived(odd):
    url = f"{URL}caf%C3%A9%00/?id=7"
    assert tidy_hit(Hit(url, odd, odd, odd, odd, odd)) == Hit(url, "a.example/café")


@pytest.mark.parametrize(
    ("raw", "plain"),
    [
        ("<strong>Tide</strong>s &amp; it&#x27;s&nbsp;so", "Tides & it's so"),
        ("one<br>two<BR/>three<p>four</p>", "one two three four"),
        ('<a href="https://x.example">link</a> <img src=x onerror=go()>', "link"),
        ("<hl>own</hl> tag <!-- note -->", "own tag"),
        ("cut <b>off", "cut off"),
        ('cut <a href="https://x', "cut"),
        ("&lt;script&gt;go()&lt;/script&gt;", "go()"),
        ("&amp;lt;b&amp;gt;twice", "twice"),
        ("<<b>svg/onload=go()>x", "x"),
        ("<scr\u200bipt src=x>y", "y"),
        ("<div>: the division element", "div: the division element"),
        ("a\x00\x1b\u202e\U000e0041b&#x200b;c\r\n\t\u2028d", "abc d"),
    ],
    ids=ascii,
)
def test_markup_and_hidden_characters_go(raw, plain):
    assert snippet(raw) == plain


@pytest.mark.parametrize(
    "text",
    [
        "a < b > c",
        "if a<b and c>d",
        "List<String>, List<Object>, Vec<U>, Map<K, V>",
        "vector<int> from <stdio.h>",
        "Ann <ann@a.example> <3 <https://a.example/>",
        "AT&T, R&D; ?a=1&copy=2",
        "👩\u200d👧 潮汐",
    ],
)
def test_text_that_only_looks_like_markup_stays(text):
    assert snippet(text) == text


@pytest.mark.parametrize(
    "piece", ["x", "<", "<a ", "<!", "&", "amp;", "<b>", "<a a", "\u200d"], ids=ascii
)
def test_huge_text_is_bounded_and_quick(piece):
    text = "&" + piece * 1_000_000
    started = time.process_time()
    hit = tidy_hit(Hit(URL, text, text, text, text))
    assert time.process_time() - started < 0.5
    assert len(hit.title) <= MAX_TITLE_CHARACTERS
    assert len(hit.snippet) <= MAX_SNIPPET_CHARACTERS


@settings(deadline=None)
@given(st.lists(st.sampled_from([*"<>/ &", "b", "<b>", "script", "amp;", "lt;", "\u200b"])))
def test_no_layering_leaves_markup(pieces):
    assert not re.search(r"</?(b|script)>|&(amp|lt);|\u200b", snippet("".join(pieces)))


def test_markup_of_many_layers_is_defused():
    assert "<" not in snippet("<" * 9 + "b>" * 8 + "script>")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("2023-11-16T01:36:32.547Z", "2023-11-16T01:36:32"),
        ("2023-11-16T02:36:32+01:00", "2023-11-16T01:36:32"),
        ("2023-11-16", "2023-11-16T00:00:00"),
        ("Thu, 16 Nov 2023 01:36:32 GMT", "2023-11-16T01:36:32"),
        ("Nov 3, 2026", "2026-11-03T00:00:00"),
        ("3 November 2026", "2026-11-03T00:00:00"),
        (1700098592, "2023-11-16T01:36:32"),
        (1700098592.5, "2023-11-16T01:36:32"),
        ("1700098592547", "2023-11-16T01:36:32"),
        (946684800000, "2000-01-01T00:00:00"),
    ],
)
def test_dates_take_one_form(value, expected):
    assert published(value) == f"{expected}.000Z"


@pytest.mark.parametrize(
    ("text", "hours"),
    [("2 days ago", 48), ("An hour ago", 1), ("30 mins ago", 0.5), ("Yesterday", 24)],
)
def test_relative_dates_count_back_from_now(text, hours):
    age = datetime.now(UTC) - datetime.fromisoformat(published(text))
    assert abs(age - timedelta(hours=hours)) < timedelta(minutes=1)


@pytest.mark.parametrize(
    "value",
    [
        "",
        "soon",
        0,
        -1,
        1e300,
        float("nan"),
        "1970-01-01",
        "2026-13-45",
        "999 years ago",
        "1/2/2024",
    ],
)
def test_what_is_no_date_is_none(value):
    assert published(value) is None


def test_a_page_keeps_its_markdown():
    page = Extracted(
        "as asked", "# A\u200b\n\n`<b>`\n", "<b>A</b>", "http://u@B.example", "Nov 3, 2026", 7
    )
    assert tidy_page(page) == Extracted(
        "as asked", "# A\n\n`<b>`", "A", "http://b.example/", "2026-11-03T00:00:00.000Z"
    )


@pytest.mark.parametrize(("text", "final_url"), [("secret", "file:///notes"), (None, None)])
def test_a_page_that_cannot_be_used_has_no_text(text, final_url):
    assert tidy_page(Extracted(URL, text, final_url=final_url)) == Extracted(URL, "")
