"""What the commands say when the things that they read are damaged, or fail half way."""

import contextlib
import sqlite3


def test_an_index_row_that_is_not_json_is_explained(gateway):
    gateway.allow().run("fetch", "http://a.test/", status=1)
    request_id = gateway.json("audit", "list")[0]["request_id"]
    with contextlib.closing(sqlite3.connect(gateway.data / "egressgate.db")) as index, index:
        index.execute("UPDATE audit_records SET record = 'damaged'")
    for command in (("list", "--table"), ("show", request_id)):
        assert "audit reindex" in gateway.run("audit", *command, status=1).stderr
