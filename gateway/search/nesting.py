"""orjson reads JSON that is nested more deeply than it, or `repr`, can write."""

MAX_LEVELS = 100


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_LEVELS):
        level = [
            inner
            for each in level
            if isinstance(each, (dict, list))
            for inner in (each.values() if isinstance(each, dict) else each)
        ]
        if not level:
            return False
    return True
