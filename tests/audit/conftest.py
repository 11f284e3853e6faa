import orjson
import pytest

from gateway.audit.index import AuditIndex
from gateway.audit.journal import Journal
from gateway.audit.registry import Registry
from gateway.audit.seal import Sealer
from gateway.audit.segments import Segment
from gateway.settings.model import ServerSettings
from gateway.store.database import open_database

SEALER = Sealer(b"the audit key")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "audit"


@pytest.fixture
async def write(folder):
    """Write a chain of numbered records, some to each file, and give its journal."""
    journals = []

    def write(count, *, each_file=10**6, close=True, journal=None):
        journal = journal or Journal(folder, SEALER, 1)
        for number in range(1, count + 1):
            journal.append({"event": "decision", "host": f"host{number}.test"})
            if number % each_file == 0:
                journal.flush()
        journal.flush()
        if close:
            journal.close()
        else:
            journals.append(journal)
        return journal

    yield write
    for journal in journals:
        journal.close()


def write_chain(folder, records, chain="chain-1"):
    """A chain of records that bring their own times."""
    folder.mkdir(parents=True, exist_ok=True)
    Registry(folder, SEALER).open_chain(chain)
    mac = chain.encode()
    with Segment.at(folder, chain, 1).path.open("wb") as file:
        for seq, record in enumerate(records, 1):
            fields = {"version": 1, "chain": chain, "seq": seq, **record}
            line, mac = SEALER.seal(mac, orjson.dumps(fields)[:-1])
            file.write(line)


@pytest.fixture
def server(storage, tmp_path):
    return ServerSettings(data_dir=tmp_path, **storage)


@pytest.fixture
async def database(server):
    async with open_database(server) as database:
        yield database


@pytest.fixture
def index(database, folder):
    return AuditIndex(database, folder)
