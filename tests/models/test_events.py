import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.providers.events import EventReader

BOM = b"\xef\xbb\xbf"
PIECES = [b"data", b"data: ", b":", b" ", b"a", b"\r", b"\n", b"\r\n", b"event: b", BOM]


def read(chunks):
    reader = EventReader()
    return [data for chunk in chunks for data in reader.feed(chunk)]


@pytest.mark.parametrize(
    ("stream", "events"),
    [
        (b"data: a\n\ndata: b\n\n", [b"a", b"b"]),
        (b"data: a\r\ndata: b\r\n\r\ndata: c\r\r", [b"a\nb", b"c"]),
        (b"data:a: b\n\ndata:  c\n\ndata\n\n", [b"a: b", b" c", b""]),
        (b": comment\n\nevent: a\nid: 1\ndatum: b\n\n\n", []),
        (b"data: a\n\ndata: never ended\n", [b"a"]),
        (BOM + b"data: a\n\n" + BOM + b"data: b\n\n", [b"a"]),
    ],
)
def test_events_are_read_whole_and_byte_by_byte(stream, events):
    assert read([stream]) == events
    assert read(chunk for byte in stream for chunk in (bytes([byte]), b"")) == events


@given(st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join), st.data())
def test_any_split_gives_the_same_events(stream, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)))))
    spans = itertools.pairwise([0, *cuts, len(stream)])
    assert read(stream[start:end] for start, end in spans) == read([stream])
