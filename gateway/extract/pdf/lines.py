"""Joins words into runs, and runs into lines."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise

from gateway.extract.pdf.model import BULLETS, Font, Line, Run, Word

_RUN_GAP_EMS = 0.8  # narrower than the gutter between columns
_SPACE_EMS = 0.15
_PUNCTUATION = frozenset("-.,:;()")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_ACCENTS = dict(
    zip("¨\u00b4\u02c6\u02dcˇ˘˚¸", "\u0308\u0301\u0302\u0303\u030c\u0306\u030a\u0327", strict=True)  # noqa: RUF001
)
_LOOSE_ACCENT = re.compile(f"([{''.join(_ACCENTS)}])([A-Za-z\u0131])")
_FRACTION = re.compile(r"\^(\d+)\^(\u2044)(?:~(\d+)~)?")
_SPELLING = {
    **dict.fromkeys([*range(32), *range(0x7F, 0xA0), 0x200B, 0xFEFF]),
    **{code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)},
    # The first two are PDFium's marks for a hyphen at the end of a line.
    **dict.fromkeys([2, 0xFFFE, 0xAD, 0x2010], "-"),
    # Word draws bullets from Symbol and Wingdings, whose codes land in the private use area.
    **dict.fromkeys([0xF06C, 0xF06E, 0xF076, 0xF0A7, 0xF0B7, 0xF0D8, 0xF0FC], "•"),
}


def join_words(words: Iterable[Word]) -> list[Run]:
    groups: list[list[Word]] = []
    left = right = baseline = size = 0.0
    for word in words:
        pen, box = word.pen, word.box
        ems = max(size, pen.size)
        if (
            groups
            and abs(pen.baseline - baseline) < 0.55 * ems
            and box.left - right < _RUN_GAP_EMS * ems
            and left - box.right < _RUN_GAP_EMS * ems
            and (box.left > right - 2 * ems or _reads_leftwards(groups[-1], word))
        ):
            groups[-1].append(word)
            left, right = min(left, box.left), max(right, box.right)
            if pen.size > size:
                baseline, size = pen.baseline, pen.size
        else:
            groups.append([word])
            left, right, baseline, size = box.left, box.right, pen.baseline, pen.size
    runs = (_run(group, order) for order, group in enumerate(groups))
    # Text drawn twice, for a shadow or for boldness, is read once.
    distinct = {(r.text, round(r.left / 2), round(r.baseline / 2)): r for r in runs if r.text}
    return list(distinct.values())


def _reads_leftwards(group: list[Word], word: Word) -> bool:
    return any(_RIGHT_TO_LEFT.search(each.text) for each in (word, *group[-8:]))


def _run(words: list[Word], order: int) -> Run:
    largest = max(word.pen.size for word in words)
    full_size = [word for word in words if word.pen.size > 0.85 * largest]
    main = max(full_size, key=lambda word: (len(word.text) > 1, word.pen.size)).pen
    if any(_RIGHT_TO_LEFT.search(word.text) for word in words if not word.text.isascii()):
        text = _in_both_directions(words)
    else:
        text = _with_scripts(words, main.baseline, main.size)
    return Run(
        _spell(text),
        min(word.box.left for word in words),
        max(word.box.right for word in words),
        main.baseline,
        main.size,
        _shared([w.pen.font for w in full_size if w.text not in _PUNCTUATION] or [main.font]),
        order,
    )


def _with_scripts(words: list[Word], baseline: float, size: float) -> str:
    """Marks superscripts and subscripts, lest ten squared read as 102."""
    parts: list[str] = []
    open_mark = ""
    right = words[0].box.left
    for word in words:
        rise = (baseline - word.pen.baseline) / size
        mark = ""
        if word.pen.size < 0.87 * size and (parts or word.text.translate(_SPELLING) not in BULLETS):
            mark = "^" if rise > 0.18 else "~" if rise < -0.08 else ""
        gap = (word.box.left - right) / size
        # PDFium takes a change of baseline for a line break.
        is_space = gap > 0.25 or (word.after_space and (mark == open_mark or gap > _SPACE_EMS))
        space = " " if is_space else ""
        parts += (space if mark == open_mark else open_mark + space + mark, word.text)
        open_mark, right = mark, word.box.right
    text = "".join(parts) + open_mark
    return text if text.isascii() else _FRACTION.sub(r" \1\2\3", text)


def _in_both_directions(words: list[Word]) -> str:
    """PDFium puts the letters of a word in logical order, but not always the words."""
    words = sorted(words, key=lambda word: word.box.left)
    tokens = [[words[0].text]]
    for before, word in pairwise(words):
        if word.box.left - before.box.right > _SPACE_EMS * word.pen.size:
            tokens.append([])
        tokens[-1].append(word.text)
    texts = ["".join(t[::-1] if _RIGHT_TO_LEFT.search("".join(t)) else t) for t in tokens]
    stretches = [
        " ".join(reversed(list(stretch)) if leftwards else stretch)
        for leftwards, stretch in groupby(texts, lambda text: bool(_RIGHT_TO_LEFT.search(text)))
    ]
    return " ".join(reversed(stretches) if is_right_to_left("".join(texts)) else stretches)


def is_right_to_left(text: str) -> bool:
    if text.isascii() or not _RIGHT_TO_LEFT.search(text):
        return False
    return 2 * len(_RIGHT_TO_LEFT.findall(text)) > sum(map(str.isalpha, text))


def _spell(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text.strip()
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").translate(_SPELLING)
    # TeX's older fonts draw an accent, then the letter beneath it.
    text = _LOOSE_ACCENT.sub(lambda m: m[2].replace("\u0131", "i") + _ACCENTS[m[1]], text)
    return " ".join(unicodedata.normalize("NFC", text).split())


def _shared(fonts: Sequence[Font]) -> Font:
    distinct = set(fonts)
    return fonts[0] if len(distinct) == 1 else Font(*map(all, zip(*distinct, strict=True)))


def join_runs(runs: Iterable[Run]) -> list[Line]:
    """The lines, from the top."""
    rows: list[list[Run]] = []
    anchor: Run | None = None
    for run in sorted(runs, key=lambda run: run.baseline):
        if anchor and run.baseline - anchor.baseline < 0.5 * min(
            max(run.size, anchor.size), 1.5 * min(run.size, anchor.size)
        ):
            rows[-1].append(run)
            anchor = run if run.size > anchor.size else anchor
        else:
            rows.append([run])
            anchor = run
    return [_line(row) for row in rows]


def _line(row: list[Run]) -> Line:
    row.sort(key=lambda run: run.left)
    runs = row[:1]
    for run in row[1:]:
        last = runs[-1]
        gap = (run.left - last.right) / max(run.size, last.size)
        if -0.3 < gap < 0.4 and not is_right_to_left(run.text):  # neighbours drawn out of order
            main = max(last, run, key=lambda each: len(each.text))
            text = last.text + (" " if gap > _SPACE_EMS else "") + run.text
            font = _shared([last.font, run.font])
            runs[-1] = Run(text, last.left, run.right, main.baseline, main.size, font, last.order)
        else:
            runs.append(run)
    main = max(runs, key=lambda run: len(run.text))
    texts = [run.text for run in runs]
    text = " ".join(reversed(texts) if is_right_to_left(main.text) else texts)
    font = _shared([run.font for run in runs if len(run.text) > 1] or [main.font])
    right = max(run.right for run in runs)
    return Line(runs, text, runs[0].left, right, main.baseline, main.size, font)
