"""Each kind of fault that fuzzing has found, wherever it occurred."""

import pytest

from fuzz.openings import outcome
from gateway.extract.convert import to_document
from gateway.extract.decoding import decoded
from gateway.extract.document import Source
from gateway.settings.values import _listen, _ports
from policy.rules import Rule

PORT_READERS = {
    "rule": lambda digits: Rule.parse(f"site.test:{digits}").port,
    "listen": lambda digits: _listen(f"127.0.0.1:{digits}").port,
    "ports": lambda digits: _ports([digits])[0],
}


@pytest.mark.parametrize("read", PORT_READERS.values(), ids=PORT_READERS)
def test_zeros_before_a_port_change_nothing(read):
    assert read("000000443") == 443
    assert read("065535") == 65_535
    for digits in ("065536", "00000555555", "9" * 5000):
        with pytest.raises(ValueError, match=r"65535|ADDRESS:PORT"):
            read(digits)


def test_zeros_before_a_span_change_nothing():
    def table(span):
        html = f"<table><tr><th>a<th>b<th>c<tr><td colspan={span}>d<td>e<tr><td>f<td>g<td>h</table>"
        return to_document(Source(html.encode(), "https://site.test/", "text/html")).text

    assert table("0000002") == table("2") != table("1")


@pytest.mark.parametrize("text", ["<meta", "<p>Tides<META", "<meta<meta"])
def test_a_body_may_end_inside_a_meta_tag(text):
    assert decoded(text.encode(), "text/html") == text


def test_a_request_line_is_not_read_across_a_line_ending():
    line, rest = b"GET key \r\n", b"HTTP/1.1\r\n\r\n"
    assert outcome("site.test:7", [line + rest]) == outcome("site.test:7", [line, rest])
