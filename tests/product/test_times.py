"""Times as people type them."""

from datetime import datetime, timedelta

import pytest

from gateway.times import parse_moment


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("now", 0), ("2H", 120), ("1h30m", 90), ("1.5 h", 90), (" 3 days ago ", 3 * 1440)],
)
def test_a_span_counts_back_from_now(text, minutes):
    before = datetime.now().astimezone()
    moment = parse_moment(text) + timedelta(minutes=minutes)
    assert before <= moment <= datetime.now().astimezone()


def test_a_time_of_day_is_local():
    assert f"{parse_moment('9:30').astimezone():%H:%M}" == "09:30"


@pytest.mark.parametrize("text", ["1M", "2 months", "1h30", "25:00", "ago", "99999w" * 5])
def test_what_could_be_misread_is_refused(text):
    with pytest.raises(ValueError, match="is not a time"):
        parse_moment(text)


def test_an_expiry_cannot_be_ago():
    with pytest.raises(ValueError, match="is not a time"):
        parse_moment("2 days ago", ahead=True)
