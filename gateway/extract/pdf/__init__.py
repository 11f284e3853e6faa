"""PDF to Markdown.

Each page goes from `drawing` and `glyphs` (what PDFium finds) through `visibility` and `ruled`
to a `Page`. The pages then go together through `furniture`, `columns`, `aligned`, `paragraphs`
and `markdown`, which `assembly` drives.
"""

from gateway.extract.pdf.reader import read_pdf

__all__ = ["read_pdf"]
