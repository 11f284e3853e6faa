"""Puts the pages together, rejoining the paragraphs and tables that their edges cut."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, pairwise

from gateway.extract.grid import is_figure
from gateway.extract.pdf.aligned import find_aligned_tables
from gateway.extract.pdf.columns import Item, split_into_flows
from gateway.extract.pdf.furniture import without_furniture
from gateway.extract.pdf.hyphens import Speller
from gateway.extract.pdf.lines import join_runs
from gateway.extract.pdf.markdown import CAPTION, Block, Writer
from gateway.extract.pdf.model import Box, Line, Page, Run, Table
from gateway.extract.pdf.paragraphs import (
    Paragraph,
    ends_sentence,
    gather,
    same_size,
)

_BODY_CHARACTERS = 200
_MAX_INTERRUPTIONS = 20  # footnotes and captions between the two halves of a paragraph


def write_markdown(pages: list[Page]) -> tuple[str, str]:
    """The text, and the heading that leads the first page if there is one."""
    runs = [run for page in pages for run in page.runs]
    body_size = _body_size(runs)
    monospaced = sum(len(run.text) for run in runs if run.font.monospaced)
    marks_code = monospaced < 0.8 * sum(len(run.text) for run in runs)
    laid_out = [
        [_lay_out(flow, page.rules) for flow in split_into_flows([*kept, *page.tables])]
        for page, kept in zip(pages, without_furniture(pages, body_size), strict=True)
    ]
    spacing = _usual_spacing(flow for flows in laid_out for flow in flows)

    blocks: list[Block] = []
    asides: list[Block] = []
    for page, flows in zip(pages, laid_out, strict=True):
        if page.notice:
            blocks.append(f"[Page {page.number} {page.notice}.]")
        for index, flow in enumerate(flows):
            found = list(_blocks(flow, spacing, marks_code))
            if _resume(blocks, found[0], on_new_page=index == 0):
                del found[0]
            blocks += asides
            asides = []
            for block in found:
                if not _resume_footnote(blocks, block, body_size):
                    blocks.append(block)
        for aside in page.asides:
            for items in split_into_flows(aside):
                asides += _blocks(_lay_out(items, []), spacing, marks_code)
        if page.is_largely_pictures:
            asides.append(f"[Page {page.number} has large pictures; any text in them is not read.]")
        if not flows:
            blocks += asides
            asides = []
    writer = Writer(blocks + asides, body_size, Speller(run.text for run in runs))
    return writer.text(), writer.title()


def _body_size(runs: list[Run]) -> float:
    """The largest size in common use: notes and small print may outweigh the body."""
    counts: Counter[float] = Counter()
    for run in runs:
        counts[round(run.size, 1)] += len(run.text)
    common = max(_BODY_CHARACTERS, 0.2 * counts.total())
    sizes = [size for size, count in counts.items() if count >= common]
    return max(sizes or [size for size, _ in counts.most_common(1)], default=10)


def _lay_out(items: list[Item], rules: list[Box]) -> list[Line | Table]:
    flow: list[Line | Table] = []
    for _, alike in groupby(items, type):
        group = list(alike)
        flow += find_aligned_tables(join_runs(i for i in group if isinstance(i, Run)), rules)
        # Copies, because a table grows when the next page continues it.
        flow += (replace(item, rows=item.rows[:]) for item in group if isinstance(item, Table))
    return flow


def _usual_spacing(flows: Iterable[list[Line | Table]]) -> float:
    steps = Counter(
        round((line.baseline - above.baseline) / line.size * 20) / 20
        for flow in flows
        for above, line in pairwise(flow)
        if isinstance(above, Line) and isinstance(line, Line)
        if line.text[0].islower() and len(above.text) > 25
    )
    return min(2.5, max(1.1, steps.most_common(1)[0][0] if steps else 1.3))


def _blocks(flow: list[Line | Table], spacing: float, marks_code: bool) -> Iterator[Block]:
    edges = sorted(item.right for item in flow)
    margin = edges[int(0.95 * len(edges))]  # a stray line may overhang
    for _, alike in groupby(flow, type):
        group = list(alike)
        yield from gather([i for i in group if isinstance(i, Line)], margin, spacing, marks_code)
        yield from (item for item in group if isinstance(item, Table))


def _resume(blocks: list[Block], first: Block, on_new_page: bool) -> bool:
    """Add the start of a column or page to the block that it continues, if any."""
    if isinstance(first, Table):
        last = blocks[-1] if blocks else None
        return on_new_page and isinstance(last, Table) and _extend_table(last, first)
    if not isinstance(first, Paragraph) or first.is_item or first.is_code:
        return False
    opening = first.lines[0]
    for block in reversed(blocks[-_MAX_INTERRUPTIONS:]):
        if isinstance(block, str):
            return False
        if isinstance(block, Table) or CAPTION.match(block.lines[0].text):
            continue
        if same_size(block.size, first.size):
            closing = block.lines[-1]
            if block.is_code or ends_sentence(closing.text) or len(closing.text) < 20:
                return False
            is_flush = len(first.lines) > 1 and opening.left < first.lines[1].left + 1
            is_cut = (
                block.ends_full or closing.right > max(li.right for li in block.lines[-9:]) - 30
            )
            if closing.font.bold == opening.font.bold and (
                opening.text[0].islower() or (is_flush and is_cut and len(block.lines) > 1)
            ):
                block.lines += first.lines
                block.ends_full = first.ends_full
                return True
            return False
        if block.size > first.size:
            return False
    return False


def _resume_footnote(blocks: list[Block], rest: Block, body_size: float) -> bool:
    if not isinstance(rest, Paragraph) or rest.size > 0.9 * body_size or rest.is_code:
        return False
    if rest.lines[0].text[0].islower():
        for block in reversed(blocks[-_MAX_INTERRUPTIONS:]):
            if isinstance(block, Paragraph) and same_size(block.size, rest.size):
                if block.lines[0].text[0] != "^" or ends_sentence(block.lines[-1].text):
                    return False
                block.lines += rest.lines
                return True
    return False


def _extend_table(table: Table, rest: Table) -> bool:
    if len(table.rows[0]) != len(rest.rows[0]):
        return False
    if table.rows[0] == rest.rows[0]:
        table.rows += rest.rows[1:]
        return True
    figures = [[is_figure(text) for text in row] for row in (table.rows[-1], rest.rows[0])]
    is_alike = abs(table.right - table.left - rest.right + rest.left) < 3 or any(figures[1])
    if rest.headed or not is_alike or (any(figures[0]) and not any(figures[1])):
        return False
    table.rows += rest.rows
    return True
