import pytest

from gateway.audit.journal import Journal
from gateway.audit.seal import Sealer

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
