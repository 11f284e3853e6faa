"""A caller's JSON Schema, made safe to validate against and to give to a model.

References are expanded here, so nothing is left that we or a model's server could go and fetch.
"""

import re
from typing import Any
from urllib.parse import unquote

import orjson

from gateway.search.errors import BadRequest
from gateway.search.nesting import is_too_deep

_MAX_NODES = 5000
_MAX_DEPTH = 40
_MAX_BYTES = 100_000
_MAX_PATTERNS, _MAX_PATTERN_CHARACTERS, _MAX_COMPILED_BYTES = 20, 500, 250_000
_PATTERN_RULES = (
    f" that compiles to {_MAX_COMPILED_BYTES} bytes, and neither looks around nor refers back"
)
_NAMING = ("$id", "$schema", "$anchor", "$dynamicAnchor")
_OTHER_REFERENCES = ("$dynamicRef", "$recursiveRef")
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)


class Schema:
    def __init__(self, written: dict[str, Any], field: str) -> None:
        """Raises `BadRequest`."""
        import jsonschema_rs

        self._root, self._nodes, self._patterns = written, 0, 0
        try:
            bare = {
                key: each for key, each in written.items() if key not in ("$defs", "definitions")
            }
            self.expanded: dict[str, Any] = self._expand(bare, 0)
            if len(orjson.dumps(self.expanded)) > _MAX_BYTES:
                raise ValueError(f"it is longer than {_MAX_BYTES} bytes")
            # This engine runs a pattern in linear time.
            self._validator = jsonschema_rs.Draft7Validator(
                self.expanded,
                pattern_options=jsonschema_rs.RegexOptions(size_limit=_MAX_COMPILED_BYTES),
                offline=True,
            )
        except (ValueError, TypeError, jsonschema_rs.ReferencingError) as error:
            problem = str(error).partition("\n")[0][:200]
            problem += _PATTERN_RULES * problem.endswith('not a "regex"')
            raise BadRequest(f"{field} cannot be used: {problem}.", "INVALID_JSON_SCHEMA") from None

    def read(self, text: str) -> Any:
        """The value in a model's reply. Raises `ValueError` if it is not one that matches."""
        text = text.strip()
        value = orjson.loads(fenced[1] if (fenced := _FENCED.fullmatch(text)) else text)
        if is_too_deep(value):
            raise ValueError("it is nested too deeply")
        self._validator.validate(value)
        return value

    def _expand(self, node: Any, depth: int) -> Any:
        self._nodes += 1 + len(node) // 100 if isinstance(node, str) else 1
        if depth > _MAX_DEPTH or self._nodes > _MAX_NODES:
            raise ValueError(
                f"it refers to itself, or has over {_MAX_NODES} parts or {_MAX_DEPTH} levels"
            )
        if isinstance(node, list):
            return [self._expand(each, depth + 1) for each in node]
        if not isinstance(node, dict):
            return node
        # With text as its value a key is a keyword. Otherwise it is the name of a property.
        keywords = {key for key, each in node.items() if isinstance(each, str)}
        if keywords & {*_OTHER_REFERENCES}:
            raise ValueError("the only reference that it may use is $ref")
        self._count_patterns(node)
        dropped = keywords & {"$ref", *_NAMING}
        own = {
            key: self._expand(each, depth + 1) for key, each in node.items() if key not in dropped
        }
        return (
            self._expand(self._target(node["$ref"]), depth + 1) | own if "$ref" in keywords else own
        )

    def _count_patterns(self, node: dict[str, Any]) -> None:
        """Each takes time and memory to compile."""
        named = node.get("patternProperties")
        for pattern in (node.get("pattern"), *(named if isinstance(named, dict) else ())):
            if isinstance(pattern, str):
                self._patterns += 1
                if self._patterns > _MAX_PATTERNS or len(pattern) > _MAX_PATTERN_CHARACTERS:
                    raise ValueError(
                        f"it may have {_MAX_PATTERNS} patterns, "
                        f"of {_MAX_PATTERN_CHARACTERS} characters each"
                    )

    def _target(self, reference: str) -> dict[str, Any]:
        if reference != "#" and not reference.startswith("#/"):
            raise ValueError("a $ref may only point inside the schema, as #/$defs/name does")
        node: Any = self._root
        try:
            for step in unquote(reference).split("/")[1:]:
                name = step.replace("~1", "/").replace("~0", "~")
                node = node[int(name) if isinstance(node, list) else name]
            return {**node}
        except LookupError, TypeError, ValueError:
            raise ValueError("a $ref points to no schema") from None
