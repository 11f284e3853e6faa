"""Word processor files, slides, workbooks and e-books to Markdown."""

from gateway.extract.office.reader import read_office

__all__ = ["read_office"]
