"""Which JSON Schemas OpenAI's strict mode takes. It answers 400 to any other.

The subset here is a cautious one: a schema wrongly left out is only enforced less.
"""

from typing import Any

_KEYWORDS = frozenset({
    "$defs", "$ref", "additionalProperties", "anyOf", "const", "description", "enum", "items",
    "maxItems", "maximum", "minItems", "minimum", "properties", "required", "title", "type",
})  # fmt: skip
_MAX_DEPTH = 10


def fits_strict_mode(schema: dict[str, Any]) -> bool:
    if schema.get("type") != "object" or "anyOf" in schema:
        return False
    try:
        return _fits(schema, _MAX_DEPTH)
    except TypeError, AttributeError:  # a keyword holds the wrong kind of value
        return False


def _fits(schema: object, depth: int) -> bool:
    if not (depth and isinstance(schema, dict) and schema.keys() <= _KEYWORDS):
        return False
    if "$ref" in schema:
        return len(schema) == 1
    named = schema.get("type", [])
    types = [named] if isinstance(named, str) else named
    if not (types or "anyOf" in schema):
        return False
    properties = schema.get("properties", {})
    if "object" in types and not (
        schema.get("additionalProperties") is False
        and set(schema.get("required", ())) == set(properties)
    ):
        return False
    parts = [*properties.values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    if "array" in types:
        parts.append(schema.get("items"))
    return all(_fits(part, depth - 1) for part in parts)
