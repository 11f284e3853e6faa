"""Where each chain stands. It is quick because it reads no records: `verify` does that."""

import asyncio
import fcntl
from pathlib import Path
from typing import Literal, NamedTuple

from gateway.audit.checkpoint import heads_on_disk
from gateway.audit.index import AuditIndex
from gateway.audit.registry import Registry
from gateway.audit.seal import Sealer
from gateway.audit.segments import Head, is_open, list_chains
from gateway.files import locked
from gateway.store.database import Database

State = Literal["open", "closed", "interrupted", "missing", "unregistered", "elsewhere"]


class ChainStatus(NamedTuple):
    chain: str
    state: State
    """`interrupted`: its process ended without closing it. `elsewhere`: another replica has it."""
    records: int
    """How many were ever written to it."""
    indexed: int
    last_time: str | None


async def chain_statuses(database: Database, folder: Path, sealer: Sealer) -> list[ChainStatus]:
    """Newest first. Raises `RegistryAltered`."""
    indexed = dict(await AuditIndex(database, folder).heads())
    states, heads, horizon = await asyncio.to_thread(_on_disk, folder, sealer)
    for chain, head in indexed.items():
        if head.time >= horizon:
            states.setdefault(chain, "elsewhere" if database.is_postgres else "missing")
    statuses, nothing = [], Head(0, "", "")
    for chain, state in sorted(states.items(), reverse=True):
        known = indexed.get(chain, nothing)
        head = heads.get(chain, known)
        statuses.append(ChainStatus(chain, state, head.seq, known.seq, head.time or None))
    return statuses


def _on_disk(folder: Path, sealer: Sealer) -> tuple[dict[str, State], dict[str, Head], str]:
    registry = Registry(folder, sealer)
    with locked(folder, fcntl.LOCK_SH):  # holds retention off
        with registry.held(fcntl.LOCK_SH):
            entries, horizon = registry.read()
            chains = list_chains(folder)
        heads = heads_on_disk(folder)
        states: dict[str, State] = {chain: "unregistered" for chain in chains if chain in heads}
        for chain, entry in entries.items():
            if entry.spent:
                states.pop(chain, None)
            elif chain not in chains:
                states[chain] = "missing"
            elif entry.last:
                states[chain] = "closed"
            else:
                states[chain] = "open" if is_open(chains[chain][-1]) else "interrupted"
    return states, heads, horizon
