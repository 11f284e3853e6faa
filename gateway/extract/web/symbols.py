"""The few controls and icons that say something: a ticked task, or a tick in a table."""

from selectolax.lexbor import LexborNode

_MAX_LABEL_CHARACTERS = 20


def meaning_of(node: LexborNode) -> str | None:
    if node.tag not in ("input", "svg") or (parent := node.parent) is None:
        return None
    attributes = node.attrs
    if node.tag == "input":
        is_task = parent.tag in ("li", "td") and attributes.get("type") == "checkbox"
        return (
            ("[x] " if "checked" in attributes else "[ ] ")
            if is_task and "disabled" in attributes
            else None
        )
    cell = parent if parent.tag == "td" else parent.parent
    if cell is None or cell.tag != "td":
        return None
    label = cell.css_first("title,.sr-only,.visually-hidden")
    named = label.text(strip=True) if label else ""
    if cell.text(strip=True) != named:  # the cell has words of its own
        return None
    meaning = attributes.get("aria-label") or named
    return meaning if len(meaning) <= _MAX_LABEL_CHARACTERS else None
