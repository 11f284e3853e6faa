from tests.faults.conftest import LOAD, is_served, no_descriptors
from tests.rig.gateway import json_lines
from tests.rig.waiting import eventually


def test_a_full_disk_under_load_loses_no_record_and_no_money(crowd):
    gateway = crowd.gateway
    ballast = gateway.on_a_small_disk("32m") / "ballast"
    crowd.start()
    with crowd.visiting(**LOAD):
        assert is_served(crowd)
        gateway.program("cp", "/dev/zero", ballast)
        eventually(lambda: crowd.visit("plain") == "503 audit_unavailable", 30)
        eventually(lambda: crowd.visit("cold") == "503 SERVICE_OVERLOADED", 30)
        gateway.program("rm", ballast)
        assert is_served(crowd)
    assert gateway.stop() == 0
    crowd.check_the_books()


def test_records_that_a_full_disk_never_took_are_in_the_log(sealed):
    gateway = sealed.gateway
    ballast = gateway.on_a_small_disk("8m") / "ballast"
    wire = gateway.start().wire()
    wire.tunnel("site.test:80")
    gateway.program("cp", "/dev/zero", ballast)
    eventually(lambda: gateway.wire().get("http://site.test/").status == 503)
    assert gateway.stop() == 0
    logged = [each["record"] for each in gateway.logged("an audit record is not")]
    tunnel = gateway.journal(event="decision")[0]["request_id"]
    assert [each["event"] for each in logged if each.get("request_id") == tunnel] == ["close"]


def test_with_no_descriptors_left_it_says_so_and_then_recovers(crowd):
    gateway, shipped = crowd.gateway, crowd.gateway.folder / "stdout"
    gateway.configure(audit={"stdout": True})
    with shipped.open("w") as stdout:
        crowd.start(stdout=stdout)
    # Before the crowd comes, since an idle connection would be closed to make room for it.
    wire = gateway.wire()
    assert wire.get("http://site.test/").status == 200
    with no_descriptors(gateway.process.pid):
        assert wire.get("https://site.test/").outcome == (502, "connect_failed")
    with crowd.visiting(**LOAD):
        assert is_served(crowd)
        with no_descriptors(gateway.process.pid):
            assert "Too many open files" in gateway.reload()["problem"]
            eventually(lambda: gateway.logged("audit records cannot go to stdout"))
        assert gateway.reload()["event"] == "reloaded"
        assert is_served(crowd)
    assert gateway.stop() == 0
    crowd.check_the_books()
    records = json_lines(shipped.read_text())
    assert records == gateway.journal(chain=records[0]["chain"])
