"""Builds small PDFs. Positions are in points from the top left of a 600 by 800 page."""

WIDTH, HEIGHT = 600, 800
_FONTS = {"plain": "Helvetica", "bold": "Helvetica-Bold", "code": "Courier"}


def text(
    x: float, y: float, words: str, size: float = 10, font: str = "plain", state: str = ""
) -> str:
    escaped = words.replace("\\", "\\\\").replace("(", r"\(").replace(")", r"\)")
    return f"q {state} BT /{font} {size} Tf {x} {HEIGHT - y} Td ({escaped}) Tj ET Q\n"


def lines(x: float, y: float, rows: list[str], font: str = "plain") -> str:
    return "".join(text(x, y + 12 * index, row, font=font) for index, row in enumerate(rows))


def cells(xs: list[float], y: float, rows: list[list[str]], step: float = 20) -> str:
    return "".join(
        text(x + 4, y + step * index + 14, words)
        for index, row in enumerate(rows)
        for x, words in zip(xs, row, strict=False)
        if words
    )


def rule(x0: float, y0: float, x1: float, y1: float) -> str:
    return f"{x0} {HEIGHT - y0} m {x1} {HEIGHT - y1} l S\n"


def grid(xs: list[float], ys: list[float]) -> str:
    across = (rule(xs[0], y, xs[-1], y) for y in ys)
    return "".join([*across, *(rule(x, ys[0], x, ys[-1]) for x in xs)])


def patch(x: float, y: float, width: float, height: float, grey: float) -> str:
    return f"q {grey} g {x} {HEIGHT - y - height} {width} {height} re f Q\n"


def picture(width: float = WIDTH, height: float = HEIGHT) -> str:
    return f"q {width} 0 0 {height} 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID C0> EI Q\n"


def stream(content: str, entries: str = "") -> str:
    return f"<< {entries} /Length {len(content)} >>\nstream\n{content}\nendstream"


def pdf(
    *pages: str, page: str = "", catalog: str = "", trailer: str = "", extra: str = "null"
) -> bytes:
    """The keywords add entries to those dictionaries. `extra` is the object `3 0 R`."""
    fonts = " ".join(
        f"/{name} << /Type /Font /Subtype /Type1 /BaseFont /{base} /Encoding /WinAnsiEncoding >>"
        for name, base in _FONTS.items()
    )
    kids = " ".join(f"{6 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        extra,
        f"<< /Font << {fonts} >> /ExtGState << /clear << /ca 0 >> >> /XObject << /form 3 0 R >>"
        " /Properties << /layer 5 0 R >> >>",
        "<< /Type /OCG /Name (Layer) >>",
    ]
    for index, content in enumerate(pages):
        objects += (
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {WIDTH} {HEIGHT}] /Resources 4 0 R"
            f" /Contents {7 + 2 * index} 0 R {page} >>",
            stream(content),
        )
    body, index_rows = bytearray(b"%PDF-1.7\n"), ["0000000000 65535 f \n"]
    for number, content in enumerate(objects, 1):
        index_rows.append(f"{len(body):010} 00000 n \n")
        body += f"{number} 0 obj\n{content}\nendobj\n".encode("cp1252")
    ending = (
        f"xref\n0 {len(index_rows)}\n{''.join(index_rows)}trailer\n"
        f"<< /Size {len(index_rows)} /Root 1 0 R {trailer} >>\nstartxref\n{len(body)}\n%%EOF"
    )
    return bytes(body) + ending.encode("cp1252")
