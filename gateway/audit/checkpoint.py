"""Signed notes of where the chains stand. Kept elsewhere, they show a tail that was cut off."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import orjson

from gateway.audit.seal import FORMAT_VERSION, Sealer
from gateway.audit.segments import Head, last_line, list_chains
from gateway.errors import Failure, SettingsError
from gateway.times import stamp

Checkpoint = dict[str, Any]


def make_checkpoint(sealer: Sealer, heads: Mapping[str, Head]) -> Checkpoint:
    chains = {chain: head._asdict() for chain, head in heads.items()}
    content: Checkpoint = {"version": FORMAT_VERSION, "time": stamp(), "chains": chains}
    return content | {"mac": _signature(sealer, content)}


def heads_on_disk(folder: Path) -> dict[str, Head]:
    heads = {}
    for chain, segments in list_chains(folder).items():
        lines = (last_line(segment.path)[0] for segment in reversed(segments))
        if head := Head.of(next(filter(None, lines), b"")):
            heads[chain] = head
    return heads


def read_checkpoints(path: Path, sealer: Sealer) -> list[tuple[str, Head]]:
    """From a file of checkpoints, one a line, or from a saved process log."""
    try:
        found = list(_checkpoints_in(path.read_text(encoding="utf-8-sig", errors="replace")))
    except OSError as error:
        raise SettingsError(f"--checkpoint: cannot read {path}: {error.strerror}") from error
    if not found:
        raise SettingsError(f"--checkpoint: {path} holds no checkpoint, or is not UTF-8")
    for checkpoint in found:
        if checkpoint.pop("mac", None) != _signature(sealer, checkpoint):
            raise Failure(f"a checkpoint in {path} was altered, or was made with another audit key")
    return [(chain, Head(**head)) for each in found for chain, head in each["chains"].items()]


def _checkpoints_in(text: str) -> Iterator[Checkpoint]:
    # The whole text first, for a checkpoint that was pretty-printed on its way.
    for candidates in ([text], text.splitlines()):
        for candidate in candidates:
            try:
                value = orjson.loads(candidate[max(candidate.find("{"), 0) :])
            except ValueError:
                continue
            value = value.get("checkpoint", value) if isinstance(value, dict) else None
            if isinstance(value, dict) and "chains" in value:
                yield value


def _signature(sealer: Sealer, content: Checkpoint) -> str:
    return sealer.mac(b"checkpoint", orjson.dumps(content, option=orjson.OPT_SORT_KEYS)).decode()
