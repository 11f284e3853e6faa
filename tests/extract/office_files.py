"""Builds the smallest office files that a reader accepts."""

import io
import zipfile

_OOXML = "http://schemas.openxmlformats.org"
_RELATION = f"{_OOXML}/officeDocument/2006/relationships"
_WORD = f'xmlns:w="{_OOXML}/wordprocessingml/2006/main"'
_SLIDES = (
    f'xmlns:p="{_OOXML}/presentationml/2006/main" xmlns:a="{_OOXML}/drawingml/2006/main" '
    f'xmlns:r="{_RELATION}"'
)
_SHEETS = f'xmlns="{_OOXML}/spreadsheetml/2006/main" xmlns:r="{_RELATION}"'
_ODF = " ".join(
    f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for prefix, name in [
        *((name, name) for name in ("office", "text", "style", "table")),
        ("draw", "drawing"),
        ("fo", "xsl-fo-compatible"),
    ]
)
_DUBLIN_CORE = 'xmlns:dc="http://purl.org/dc/elements/1.1/"'


def archive(parts: dict[str, str | bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in parts.items():
            file.writestr(name, content)
    return buffer.getvalue()


def _relations(*targets: tuple[str, str]) -> str:
    rows = "".join(
        f'<Relationship Id="r{index}" Type="{_RELATION}/{kind}" Target="{target}"/>'
        for index, (kind, target) in enumerate(targets)
    )
    return f'<Relationships xmlns="{_OOXML}/package/2006/relationships">{rows}</Relationships>'


def _package(main: str, kind: str, parts: dict[str, str | bytes]) -> bytes:
    types = (
        f'<Types xmlns="{_OOXML}/package/2006/content-types"><Override PartName="/{main}" '
        f'ContentType="application/vnd.openxmlformats-officedocument.{kind}.main+xml"/></Types>'
    )
    relations = _relations(("officeDocument", main))
    return archive({"[Content_Types].xml": types, "_rels/.rels": relations, **parts})


def run(text: str, properties: str = "") -> str:
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*runs: str, properties: str = "") -> str:
    return f"<w:p><w:pPr>{properties}</w:pPr>{''.join(runs)}</w:p>"


def docx(body: str, styles: str = "", core: str = "", **extra: bytes) -> bytes:
    parts = {
        "word/document.xml": f"<w:document {_WORD}><w:body>{body}</w:body></w:document>",
        "word/styles.xml": f"<w:styles {_WORD}>{styles}</w:styles>",
        "word/_rels/document.xml.rels": _relations(("styles", "styles.xml")),
        "docProps/core.xml": (
            f'<core {_DUBLIN_CORE} xmlns:dcterms="http://purl.org/dc/terms/">{core}</core>'
        ),
    }
    return _package("word/document.xml", "wordprocessingml.document", parts | extra)


def shape(text: str, attributes: str = "", run_attributes: str = "", x: int = 0) -> str:
    return (
        f'<p:sp><p:nvSpPr><p:cNvPr id="2" name="Box" {attributes}/><p:cNvSpPr/><p:nvPr/></p:nvSpPr>'
        f'<p:spPr><a:xfrm><a:off x="{x}" y="0"/><a:ext cx="900000" cy="900000"/></a:xfrm></p:spPr>'
        f"<p:txBody><a:p><a:r><a:rPr {run_attributes}/><a:t>{text}</a:t></a:r></a:p></p:txBody>"
        "</p:sp>"
    )


def pptx(*slides: tuple[str, str]) -> bytes:
    """Each slide is its attributes and its shapes."""
    ids = "".join(f'<p:sldId id="{256 + i}" r:id="r{i}"/>' for i in range(len(slides)))
    parts: dict[str, str | bytes] = {
        "ppt/presentation.xml": f"<p:presentation {_SLIDES}><p:sldIdLst>{ids}</p:sldIdLst>"
        '<p:sldSz cx="9144000" cy="6858000"/></p:presentation>',
        "ppt/_rels/presentation.xml.rels": _relations(
            *(("slide", f"slides/slide{i}.xml") for i in range(len(slides)))
        ),
    }
    for index, (attributes, shapes) in enumerate(slides):
        parts[f"ppt/slides/slide{index}.xml"] = (
            f"<p:sld {_SLIDES} {attributes}><p:cSld><p:spTree>{shapes}</p:spTree></p:cSld></p:sld>"
        )
    return _package("ppt/presentation.xml", "presentationml.presentation", parts)


def sheet(rows: list[list[str]], hidden_row: int = 0, hidden_column: int = 0) -> str:
    cells = "".join(
        f'<row r="{y}" hidden="{int(y == hidden_row)}">'
        + "".join(
            f'<c r="{chr(65 + x)}{y}" t="inlineStr"><is><t>{text}</t></is></c>'
            for x, text in enumerate(row)
            if text
        )
        + "</row>"
        for y, row in enumerate(rows, 1)
    )
    columns = f'<cols><col min="{hidden_column}" max="{hidden_column}" hidden="1"/></cols>'
    return f"{columns if hidden_column else ''}<sheetData>{cells}</sheetData>"


def xlsx(*sheets: tuple[str, str]) -> bytes:
    """Each sheet is its state and its content."""
    names = "".join(
        f'<sheet name="Sheet{i + 1}" sheetId="{i + 1}" state="{state}" r:id="r{i}"/>'
        for i, (state, _) in enumerate(sheets)
    )
    parts: dict[str, str | bytes] = {
        "xl/workbook.xml": f"<workbook {_SHEETS}><sheets>{names}</sheets></workbook>",
        "xl/_rels/workbook.xml.rels": _relations(
            *(("worksheet", f"worksheets/sheet{i}.xml") for i in range(len(sheets)))
        ),
    }
    for index, (_, content) in enumerate(sheets):
        parts[f"xl/worksheets/sheet{index}.xml"] = f"<worksheet {_SHEETS}>{content}</worksheet>"
    return _package("xl/workbook.xml", "spreadsheetml.sheet", parts)


def open_document(kind: str, body: str, styles: str = "", **extra: str) -> bytes:
    content = (
        f"<office:document-content {_ODF}><office:automatic-styles>{styles}"
        f"</office:automatic-styles><office:body><office:{kind}>{body}</office:{kind}>"
        "</office:body></office:document-content>"
    )
    mimetype = f"application/vnd.oasis.opendocument.{kind}"
    return archive({"mimetype": mimetype, "content.xml": content, **extra})


def epub(body: str, metadata: str = "", css: str = "") -> bytes:
    return archive(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": (
                '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>'
                '<rootfile full-path="book.opf"/></rootfiles></container>'
            ),
            "book.opf": (
                f'<package xmlns="http://www.idpf.org/2007/opf" {_DUBLIN_CORE}>'
                f"<metadata>{metadata}</metadata><manifest>"
                '<item id="one" href="one.xhtml" media-type="application/xhtml+xml"/></manifest>'
                '<spine><itemref idref="one"/></spine></package>'
            ),
            "one.xhtml": (
                f'<html xmlns="http://www.w3.org/1999/xhtml"><head><style>{css}</style></head>'
                f"<body>{body}</body></html>"
            ),
        }
    )
