"""Migrations and backups."""

import hashlib
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from gateway.settings.model import ServerSettings
from gateway.store.database import database_path, open_database
from gateway.store.migrate import migrate
from gateway.store.schema import keys, metadata
from tests.rig.waiting import eventually
from tests.state.conftest import page, read
from tests.state.test_wallets import standing


async def test_the_migrations_give_the_schema_that_the_queries_use(storage, tmp_path):
    def is_shared(name, kind, _):
        """The full-text tables differ between the databases, and only searches can check them."""
        return not (kind == "table" and name.startswith("stored_words"))

    def differences(connection):
        context = MigrationContext.configure(connection, opts={"include_name": is_shared})
        return compare_metadata(context, metadata)

    server = ServerSettings(data_dir=tmp_path, **storage)
    async with open_database(server) as database, database.reading() as connection:
        assert await connection.run_sync(differences) == []


def test_a_database_of_the_first_schema_opens_whole(gateway, site):
    gateway.data.mkdir()
    engine = sa.create_engine(f"sqlite:///{database_path(gateway.data)}")
    with engine.connect() as connection:
        migrate(connection, "0001")
        digest = hashlib.sha256(b"an-old-key").hexdigest()
        row = {"name": "old", "org": "acme", "policy": "default", "created": "2027", "hint": "an"}
        connection.execute(keys.insert().values(digest=digest, **row))
        connection.commit()
    engine.dispose()
    assert gateway.allow(site).start().contents(site.url, key="an-old-key")["results"]


def test_a_journal_that_cannot_be_reached_is_not_taken_for_absent(gateway, tmp_path):
    gateway.run("keys", "create", "builder")
    journal = gateway.data / "audit"
    journal.rename(tmp_path / "elsewhere")
    journal.symlink_to(journal)  # a folder that is closed to others would not stop root
    assert f"{journal}: " in gateway.run("backup", tmp_path / "copy", status=1).stderr
    assert not (tmp_path / "copy").exists()


def test_a_backup_of_a_busy_gateway_restores(gateway, site, tmp_path):
    site.pages["*"] = page("kept")
    gateway.allow(site).configure(billing={"enabled": True}, audit={"segment_bytes": 20_000})
    key = gateway.json("keys", "create", "builder")[0]["key"]
    gateway.run("wallet", "add", "default", "100")
    gateway.start()
    enough = threading.Event()

    def load():
        for number in range(100_000):
            read(gateway, f"{site.url}/{number}")
            if enough.is_set():
                return

    with ThreadPoolExecutor() as pool:
        loading = pool.submit(load)
        try:
            eventually(lambda: len(site.requests) > 50)
            gateway.run("backup", tmp_path / "copy")
        finally:
            enough.set()
    loading.result()
    assert "not an empty folder" in gateway.run("backup", tmp_path / "copy", status=1).stderr
    gateway.stop()
    shutil.rmtree(gateway.data)
    (tmp_path / "copy").rename(gateway.data)

    assert gateway.json("audit", "verify")[0]["records"] > 150
    assert len(gateway.json("audit", "list")) == len(gateway.journal())
    entries = gateway.json("wallet", "ledger", "default", "--limit", "100000")
    assert standing(gateway)[0] == round(sum(each["amount"] for each in entries), 9) <= 99.95
    assert gateway.start().contents(f"{site.url}/0", key=key)["results"][0]["cached"]
    assert {oct(path.stat().st_mode)[-2:] for path in gateway.data.rglob("*.jsonl")} == {"00"}
