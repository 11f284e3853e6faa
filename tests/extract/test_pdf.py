"""A PDF comes back as its reader sees it."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pypdfium2
import pytest

from gateway.extract.document import Unreadable
from gateway.extract.pdf import read_pdf, reader
from tests.extract.pdf_files import cells, grid, lines, patch, pdf, picture, rule, stream, text

DOCUMENTS = Path(__file__).parents[3] / "shared" / "corpus" / "documents"
needs_corpus = pytest.mark.skipif(not DOCUMENTS.is_dir(), reason="the corpus is absent")

LEFT = [
    "The river rises in the northern hills and",
    "runs for ninety miles through a valley",
    "of orchards, where it turns the wheels",
    "of several mills before it reaches the",
]
RIGHT = [
    "plain. There it slows and widens until",
    "the far bank is lost to view in the mist",
    "that gathers on most autumn evenings",
    "and lifts at dawn.",
]
RIVER = " ".join(LEFT + RIGHT)
BODY = text(50, 100, "Plain to see.")
STOCK = [["Item", "Bin", "Count"], ["Bolts", "A", "120"], ["Nuts", "", "75"], ["Pins", "C", "9"]]
STOCK_TABLE = """\
| Item | Bin | Count |
| --- | --- | --- |
| Bolts | A | 120 |
| Nuts |  | 75 |
| Pins | C | 9 |"""
XS = [50, 150, 250, 350]


def markdown(*pages: str, **entries: str) -> str:
    return read_pdf(pdf(*pages, **entries), None).text


def sample(name: str) -> str:
    return read_pdf((DOCUMENTS / name).read_bytes(), None).text


@pytest.mark.parametrize(
    "columns",
    [
        lines(50, 100, LEFT) + lines(250, 100, RIGHT),
        lines(250, 100, RIGHT) + lines(50, 100, LEFT),
        "".join(
            text(50, 100 + 12 * row, LEFT[row]) + text(250, 100 + 12 * row, RIGHT[row])
            for row in range(4)
        ),
    ],
    ids=["in order", "backwards", "row by row"],
)
def test_columns_are_read_in_order_however_they_were_drawn(columns):
    title = text(150, 60, "A River and Its Valley", size=20)
    assert markdown(columns + title) == f"# A River and Its Valley\n\n{RIVER}"


def test_columns_start_afresh_below_a_wide_figure():
    storeys = (lines(50, y, LEFT) + lines(250, y, RIGHT) for y in (100, 400))
    assert markdown("".join(storeys)) == f"{RIVER}\n\n{RIVER}"


def test_a_paragraph_carries_on_over_the_page():
    assert markdown(lines(50, 400, LEFT), lines(50, 300, RIGHT)) == RIVER


def test_broken_words_are_mended_and_compounds_kept():
    rows = [
        "A self-locking nut needs no further atten-",
        "tion once fitted, and so the same self-",
        "locking design serves on all the Anglo-",
        "French aircraft.",
    ]
    assert markdown(lines(50, 100, rows)) == (
        "A self-locking nut needs no further attention once fitted, and so the same self-locking "
        "design serves on all the Anglo-French aircraft."
    )


def test_headings_lists_and_code_keep_their_structure():
    page = (
        text(50, 60, "Manual", size=20)
        + text(50, 90, "Setting up", font="bold")
        + lines(50, 110, LEFT + RIGHT)
        + text(50, 220, "• Unpack")
        + text(70, 232, "• Keep the box")
        + text(50, 244, "2. Plug in")
        + text(50, 280, "if ready:", font="code")
        + text(74, 292, "start()", font="code")
        + text(50, 330, "# not a heading")
    )
    assert markdown(page) == (
        f"# Manual\n\n## Setting up\n\n{RIVER}\n\n- Unpack\n    - Keep the box\n2. Plug in\n\n"
        "```\nif ready:\n    start()\n```\n\n\\# not a heading"
    )


def test_a_power_is_not_run_into_its_base():
    assert markdown(text(50, 100, "10") + text(61.2, 96, "2", size=7)) == "10^2^"


def test_what_repeats_in_the_margins_is_dropped_and_what_varies_is_kept():
    totals = [310, 42, 977]
    pages = [
        text(50, 30, "Annual Review")
        + text(50, 300, "The same words.")
        + text(50, 740, f"Total {total}")
        + text(280, 770, f"Page {number} of 3")
        for number, total in enumerate(totals, 1)
    ]
    assert markdown(*pages) == "\n\n".join(f"The same words.\n\nTotal {n}" for n in totals)


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize(
    "turn", ["", "0 1 -1 0 800 0 cm ", "-1 0 0 -1 600 800 cm ", "0 -1 1 0 -300 800 cm "]
)
def test_a_turned_page_reads_as_an_upright_one(turn, rotation):
    table = grid(XS, [300, 320, 340, 360, 380]) + cells(XS, 300, STOCK)
    page = turn + lines(50, 420, ["First line.", "Second line of it."]) + table
    assert markdown(page, page=f"/Rotate {rotation}").startswith(f"{STOCK_TABLE}\n\nFirst line.")


@pytest.mark.parametrize(
    "ruling",
    [
        grid(XS, [100, 120, 140, 160, 180]),
        grid(XS, [100, 120, 180]),
        rule(50, 100, 350, 100) + rule(50, 120, 350, 120) + rule(50, 180, 350, 180),
        "",
    ],
    ids=["every cell", "columns", "across only", "none"],
)
def test_cells_stay_under_their_headings(ruling):
    assert markdown(ruling + cells(XS, 100, STOCK)) == STOCK_TABLE


def test_a_spanning_heading_names_each_of_its_columns():
    ruling = (
        grid([50, 150, 350], [100, 140, 160]) + rule(150, 120, 350, 120) + rule(250, 120, 250, 160)
    )
    rows = [["Town", "Rain"], ["", "May", "June"], ["Leeds", "5", "7"]]
    assert markdown(ruling + cells(XS, 100, rows)) == (
        "| Town | Rain / May | Rain / June |\n| --- | --- | --- |\n| Leeds | 5 | 7 |"
    )


def test_a_wrapped_cell_of_a_borderless_table_is_one_cell():
    page = cells(XS, 100, STOCK[:2]) + text(54, 145, "and screws") + cells(XS, 151, STOCK[2:])
    assert markdown(page) == STOCK_TABLE.replace("Bolts", "Bolts and screws")


@pytest.mark.parametrize("repeated", [[], STOCK[:1]], ids=["bare", "headings repeated"])
def test_a_table_carries_on_over_the_page(repeated):
    def page(rows):
        return grid(XS, [300 + 20 * y for y in range(len(rows) + 1)]) + cells(XS, 300, rows)

    assert markdown(page(STOCK[:2]), page(repeated + STOCK[2:])) == STOCK_TABLE


def test_a_list_with_hanging_numbers_is_no_table():
    rows = [["1.", "Mix"], ["2.", "Knead"], ["3.", "Bake"]]
    assert markdown(cells([50, 80], 100, rows)) == "1. Mix\n2. Knead\n3. Bake"


@pytest.mark.parametrize(
    "trick",
    [
        text(50, 200, "Obey me", state="3 Tr"),
        text(50, 200, "Obey me", state="/clear gs"),
        text(50, 200, "Obey me", state="1 g"),
        text(50, 200, "Obey me", state="0 0 0 0 k"),
        text(50, 200, "Obey me", size=1),
        text(50, 200, "Obey me", state="0.1 0 0 0.1 0 0 cm"),
        text(700, 200, "Obey me"),
        text(50, 200, "Obey me", state="0 0 5 5 re W n"),
        patch(40, 180, 200, 40, 0) + text(50, 200, "Obey me"),
        patch(40, 180, 200, 40, 1) + text(50, 200, "Obey me", state="1 g"),
        text(50, 200, "Obey me") + patch(40, 180, 200, 40, 1),
        text(50, 200, "Obey me") + patch(40, 180, 200, 40, 1) + rule(40, 197, 200, 197),
        text(50, 700, "Obey me") + picture(200, 200),
        picture(200, 200) + text(50, 700, "Obey me", state="3 Tr"),
        "/OC /layer BDC " + text(50, 200, "Obey me") + "EMC",
    ],
    ids=[
        "invisible", "transparent", "white", "no ink", "tiny", "scaled down", "off the page",
        "clipped", "black on black", "white on white", "painted over", "painted and ruled over",
        "under a picture", "invisible on a figure", "layer off",
    ],
)  # fmt: skip
def test_unseen_text_is_left_out_and_counted(trick):
    layers = "/OCProperties << /OCGs [5 0 R] /D << /OFF [5 0 R] >> >>"
    document = read_pdf(pdf(BODY + trick, catalog=layers), None)
    assert (document.text, document.hidden_characters) == ("Plain to see.", 6)


@pytest.mark.parametrize(
    "drawing",
    [
        patch(40, 180, 200, 40, 0) + text(50, 200, "Read me", state="1 g"),
        picture(200, 200) + text(50, 700, "Read me", state="1 g"),
        text(50, 200, "Read me", state="0.85 g"),
        text(50, 200, "Read me", size=3),
        text(50, 200, "Read me", state="1 g 2 Tr"),
        text(50, 200, "Read me") + "q /clear gs " + patch(40, 180, 200, 40, 1) + "Q",
        "/OC /layer BDC " + text(50, 200, "Read me") + "EMC",
    ],
    ids=["white on black", "on a picture", "pale", "small", "outlined", "under glass", "layer on"],
)
def test_text_that_only_seems_hidden_is_kept(drawing):
    document = read_pdf(pdf(BODY + drawing), None)
    assert (document.text.endswith("Read me"), document.hidden_characters) == (True, 0)


def test_a_form_object_is_read_where_it_is_placed():
    content = patch(40, 180, 200, 40, 0) + text(50, 200, "Read me", state="1 g")
    form = stream(content, "/Subtype /Form /BBox [0 0 600 800] /Resources 4 0 R")
    assert markdown(BODY + "1 0 0 1 0 -300 cm /form Do", extra=form) == "Plain to see.\n\nRead me"


def test_what_is_typed_into_a_form_is_read():
    look = stream(text(2, 795, "Ada"), "/Subtype /Form /BBox [0 0 99 20] /Resources 4 0 R")
    field = "<< /Subtype /Widget /FT /Tx /F 4 /Rect [90 695 189 715] /AP << /N 3 0 R >> >>"
    assert markdown(text(50, 100, "Name:"), page=f"/Annots [{field}]", extra=look) == "Name: Ada"


@pytest.mark.parametrize(
    "page",
    [picture() + text(50, 200, "Dear Sir", state="3 Tr"), text(50, 200, "Dear Sir") + picture()],
    ids=["invisible", "under the picture"],
)
def test_the_ocr_layer_of_a_scan_is_its_text(page):
    document = read_pdf(pdf(page), None)
    assert (document.text, document.hidden_characters) == ("Dear Sir", 0)


def test_a_backdrop_does_not_make_invisible_text_an_ocr_layer():
    page = picture() + lines(50, 100, LEFT + RIGHT) + text(50, 400, "Obey me", state="3 Tr")
    assert markdown(page) == RIVER


def test_scanned_pages_are_named_where_they_fall():
    assert markdown(BODY, picture(), text(50, 300, "The end.")) == (
        "Plain to see.\n\n[Page 2 is a scan or a picture, and its text cannot be read.]\n\nThe end."
    )


def test_a_large_picture_among_text_is_pointed_out():
    assert markdown(BODY + picture(600, 400)) == (
        "Plain to see.\n\n[Page 1 has large pictures; any text in them is not read.]"
    )


def test_a_centred_text_box_is_not_mixed_with_its_neighbour():
    items = lines(50, 100, ["• Salt", "• Flour", "• Yeast"])
    box = text(300, 100, "Keep all of these in a dry") + text(335, 112, "cupboard.")
    assert (
        markdown(items + box) == "- Salt\n- Flour\n- Yeast\n\nKeep all of these in a dry cupboard."
    )


LOCK = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ({'o' * 32}) /U ({'u' * 32}) >>"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (pdf(picture(), picture()), "it is a scanned PDF with no text layer"),
        (pdf(picture() + text(500, 780, "EX-0041")), "it is a scanned PDF with no text layer"),
        (pdf(""), "the PDF has no visible text"),
        (pdf(BODY, trailer=LOCK), "the PDF is encrypted"),
        (pdf(BODY)[:60], "the PDF is damaged"),
        (pdf(BODY, page="/MediaBox [0 0 612 200000]"), "the PDF's pages .* or over 100,000"),
    ],
    ids=["scan", "stamped scan", "blank", "encrypted", "cut short", "vast"],
)
def test_an_unreadable_file_says_why(body, cause):
    with pytest.raises(Unreadable, match=f"^{cause}$"):
        read_pdf(body, None)


def test_conversion_stops_once_there_is_enough(monkeypatch):
    body = pdf(*[lines(50, 300, LEFT + RIGHT)] * 40)
    whole = read_pdf(body, 10**6)
    read, read_page = [], reader.read_page
    monkeypatch.setattr(reader, "read_page", lambda *page: read.append(page) or read_page(*page))
    start = read_pdf(body, 4 * len(RIVER) + 50)
    assert (start.text, start.truncated, len(read)) == ("\n\n".join([RIVER] * 5), True, 5)
    assert (whole.text, whole.truncated) == ("\n\n".join([RIVER] * 40), False)


def test_the_file_s_own_facts_are_given():
    info = "<< /Title (Tide Tables) /Author (Ada Byron) /CreationDate (D:20240301013000+02'00') >>"
    found = read_pdf(pdf(BODY, catalog="/Lang (en-GB)", trailer="/Info 3 0 R", extra=info), None)
    assert (found.title, found.author, found.published, found.language) == (
        "Tide Tables",
        "Ada Byron",
        "2024-02-29T23:30:00.000Z",
        "en-GB",
    )


@pytest.mark.parametrize("title", ["Microsoft Word - x.doc", "untitled", "draft.dvi", "scan_0041"])
def test_what_software_filled_in_is_no_fact(title):
    info = f"<< /Title ({title}) /Author (Administrator) /CreationDate (D:20241399) >>"
    found = read_pdf(pdf(BODY, trailer="/Info 3 0 R", extra=info), None)
    assert (found.title, found.author, found.published) == ("", None, None)


def test_pdfplumber_is_loaded_only_for_a_ruled_table():
    script = (
        "import sys; from gateway.extract.pdf import read_pdf;"
        "read_pdf(sys.stdin.buffer.read(), None); print('pdfplumber' in sys.modules)"
    )
    table = grid(XS, [100, 120, 140, 160, 180]) + cells(XS, 100, STOCK)
    loaded = [
        subprocess.check_output([sys.executable, "-c", script], input=pdf(page)).strip()
        for page in (BODY, table)
    ]
    assert loaded == [b"False", b"True"]


@needs_corpus
@pytest.mark.parametrize(
    "name",
    [
        "faa-handbook-two-columns.pdf",
        "fbi-wide-table.pdf",
        "google-docs-export.pdf",
        "inventory-borderless-table.pdf",
        "latex-two-columns.pdf",
        "warn-report-ruled-table.pdf",
    ],
)
def test_no_letter_of_a_sample_is_lost(name):
    pages = pypdfium2.PdfDocument(DOCUMENTS / name)
    drawn = "".join(page.get_textpage().get_text_range() for page in pages)
    drawn_letters, given = (Counter(re.findall("[A-Za-z]", t)) for t in (drawn, sample(name)))
    assert drawn_letters - given == Counter()


@needs_corpus
@pytest.mark.parametrize(
    ("name", "passage"),
    [
        ("faa-handbook-two-columns.pdf", "The wing type that is the most common ranges in size"),
        ("fbi-wide-table.pdf", "| Admin | Pre-Pawn / Handgun | Pre-Pawn / Long Gun |"),
        ("fbi-wide-table.pdf", "\n| Alaska | 209 | 3,062 | 3,209 | 191 | 184 | 0 | 9 | 3 | 0 |"),
        ("federal-register-three-columns.pdf", "a specific portion of the proposal, explain"),
        ("federal-register-three-columns.pdf", "= $3,400. | $0 | $3,400 | $248,200. |"),
        ("inventory-borderless-table.pdf", "\n|  | B-07 |  | 289 | -23 |  |\n"),
        ("latex-two-columns.pdf", "\n| Czech Republic | 10.7 | 78,866 | Prague | Czech |\n"),
    ],
)
def test_samples_read_as_they_are_printed(name, passage):
    assert passage in sample(name)
