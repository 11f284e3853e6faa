"""Whatever is done to the journal without its key is noticed, and named."""

import hashlib
import json
import shutil

import pytest

from gateway.audit.checkpoint import heads_on_disk, make_checkpoint, read_checkpoints
from gateway.audit.journal import Journal
from gateway.audit.retention import prune
from gateway.audit.seal import Sealer
from gateway.audit.verify import verify
from gateway.errors import Failure, SettingsError
from gateway.times import stamp
from tests.audit.conftest import SEALER

FOREVER = "9999"


def files(folder):
    return sorted(folder.glob("*.jsonl"))


def alter(path, change):
    path.write_bytes(b"".join(change(path.read_bytes().splitlines(True))))


def faults(folder, witnessed=()):
    return [(each.fault, each.seq) for each in verify(folder, SEALER, witnessed).problems]


async def test_an_untouched_journal_verifies(folder, write):
    write(10, each_file=3)
    write(5, close=False)
    assert len(files(folder)) == 5
    assert verify(folder, SEALER) == (2, 15, [])


async def test_the_hash_is_as_documented(folder, write):
    key, previous = hashlib.sha256(b"the audit key").digest(), write(3).chain.encode()
    for line in files(folder)[0].read_bytes().splitlines():
        body = line[: line.rindex(b',"mac":')]
        previous = hashlib.blake2b(previous + body, key=key, digest_size=16).hexdigest().encode()
        assert json.loads(line)["mac"].encode() == previous


@pytest.mark.parametrize(
    ("change", "fault", "seq"),
    [
        (lambda ls: [line.replace(b"host4.", b"host0.") for line in ls], "edited", 4),
        (lambda ls: [*ls[:3], b"garbage\n", *ls[4:]], "edited", 4),
        (lambda ls: [*ls[:3], ls[3][:-1], *ls[4:]], "edited", 4),
        (lambda ls: ls[:3] + ls[4:], "removed", 4),
        (lambda ls: ls[1:], "removed", 1),
        (lambda ls: [*ls[:3], ls[4], ls[3], *ls[5:]], "reordered", 4),
        (lambda ls: [*ls[:3], ls[1], *ls[3:]], "inserted", 4),
        (lambda ls: ls[:6], "cut_off", 7),
        (lambda ls: [*ls[:-1], ls[-1][:-20]], "edited", 10),
    ],
)
async def test_the_first_altered_record_is_named(folder, write, change, fault, seq):
    chain = write(10).chain
    alter(files(folder)[0], change)
    [problem] = verify(folder, SEALER).problems
    assert (problem.fault, problem.chain, problem.seq) == (fault, chain, seq)
    assert str(seq) in problem.message


@pytest.mark.parametrize(("index", "fault"), [(0, "removed"), (1, "removed"), (2, "cut_off")])
async def test_a_missing_file_is_noticed(folder, write, index, fault):
    write(9, each_file=3)
    files(folder)[index].unlink()
    assert faults(folder) == [(fault, index * 3 + 1)]


async def test_a_whole_missing_chain_is_noticed(folder, write):
    write(2)
    [path] = folder.glob(f"{write(2, close=False).chain}*")
    path.unlink()
    assert faults(folder) == [("missing", None)]


async def test_a_chain_cannot_be_struck_from_the_register(folder, write):
    [path] = folder.glob(f"{write(2).chain}*")
    write(2)
    path.unlink()
    alter(folder / "chains.registry", lambda lines: lines[2:])
    assert faults(folder) == [("edited", None)]
    (folder / "chains.registry").unlink()
    assert faults(folder) == [("unregistered", None)]


async def test_one_chain_cannot_stand_in_for_another(folder, write):
    write(3, close=False)
    write(3, close=False)
    shutil.copy(*files(folder))
    assert faults(folder) == [("edited", 1)]


async def test_a_forged_file_cannot_hide_before_the_start(folder, write):
    chain = write(3).chain
    shutil.copy(files(folder)[0], folder / f"{chain}-000000000000.jsonl")
    assert faults(folder) == [("inserted", 1)]


async def test_a_write_torn_by_a_crash_is_no_fault(folder, write):
    write(3, close=False)
    for path in (files(folder)[0], folder / "chains.registry"):
        alter(path, lambda lines: [*lines, lines[-1][:30]])
    write(1)
    assert verify(folder, SEALER) == (2, 4, [])


async def test_a_checkpoint_shows_a_cut_tail_and_a_rollback(folder, write, tmp_path):
    write(5, close=False)
    register = (folder / "chains.registry").read_bytes()
    later = write(5)
    saved = tmp_path / "checkpoint.json"
    saved.write_text(json.dumps(make_checkpoint(SEALER, heads_on_disk(folder)), indent=2))
    witnessed = read_checkpoints(saved, SEALER)
    assert faults(folder, witnessed) == []

    next(folder.glob(f"{later.chain}*")).unlink()
    (folder / "chains.registry").write_bytes(register)
    alter(files(folder)[0], lambda lines: lines[:3])
    assert faults(folder) == []
    assert {*faults(folder, witnessed)} == {("cut_off", 4), ("missing", None)}

    saved.write_text(saved.read_text().replace('"seq": 5', '"seq": 3'))
    with pytest.raises(Failure, match="altered"):
        read_checkpoints(saved, SEALER)


async def test_another_key_neither_verifies_nor_writes(folder, write):
    write(1)
    with pytest.raises(SettingsError, match="another key"):
        verify(folder, Sealer(b"other"))
    with pytest.raises(SettingsError, match="another key"):
        Journal(folder, Sealer(b"other"), 1)


async def test_retention_keeps_the_chain_verifiable(folder, write):
    ended = write(4)
    journal = write(6, each_file=3, close=False)
    witnessed = list(heads_on_disk(folder).items())
    while stamp() <= journal.head.time:
        pass
    horizon = stamp()
    for _ in range(3):
        journal.append({"event": "decision"})
        journal.flush()

    assert prune(folder, SEALER, horizon) == 3
    assert verify(folder, SEALER, witnessed) == (1, 3, [])
    assert ended.chain not in (folder / "chains.registry").read_text()
    files(folder)[0].unlink()
    assert faults(folder) == [("removed", 7)]


async def test_retention_leaves_a_living_chain_its_last_file(folder, write):
    journal = write(6, each_file=3, close=False)
    assert prune(folder, SEALER, FOREVER) == 1
    journal.append({"event": "decision"})
    journal.flush()
    assert verify(folder, SEALER) == (1, 4, [])


async def test_retention_cannot_be_made_to_remove_evidence(folder, write):
    write(6, each_file=3)
    alter(files(folder)[0], lambda ls: [line.replace(b'"time":"2', b'"time":"1') for line in ls])
    assert prune(folder, SEALER, "2000") == 0
    assert faults(folder) == [("edited", 1)]


async def test_a_crash_during_retention_leaves_no_gap(folder, write, monkeypatch):
    write(6, each_file=3)
    write(6, each_file=3, close=False)
    with monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.unlink", _crash_at_journal_files(type(folder).unlink))
        with pytest.raises(SystemExit):
            prune(folder, SEALER, FOREVER)
    assert faults(folder) == []
    prune(folder, SEALER, FOREVER)
    assert (len(files(folder)), verify(folder, SEALER)) == (1, (1, 3, []))


def _crash_at_journal_files(unlink):
    def crash(path, **options):
        unlink(path, **options)
        if path.suffix == ".jsonl":
            raise SystemExit

    return crash
