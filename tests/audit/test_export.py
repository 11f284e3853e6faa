import csv

import pytest

from gateway.audit.export import as_csv_line, csv_heading


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("  @SUM(A1)", "'  @SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("\t=1\r\n\x1b[2J", r"\t=1\r\n\x1b[2J"),
        ("http://a.test/;+1", "http://a.test/;'+1"),
        ('a,"b"=c', 'a,"b"=c'),
    ],
)
def test_a_cell_is_never_a_formula(text, cell):
    [row] = csv.DictReader([csv_heading(), as_csv_line({"url": text, "port": 80, "hop": "1.1"})])
    assert (row["url"], row["port"], row["other"]) == (cell, "80", '{"hop": "1.1"}')
