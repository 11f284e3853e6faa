"""An edit changes its own value in the settings file, and nothing else."""

import codecs
import os
import tomllib

import pytest

from gateway.settings.edit import as_variables, edited_text
from gateway.settings.edit_file import ChangedMeanwhile, SettingsFile

ALLOW = ("policies", "ci", "allow")
WRITTEN = """\
# Ours.
[policies.ci]   # the builders
allow = [
    "a.example",  # the mirror
    "b.example",  # to go
    "c.example",  # the docs
]

[roles]
search   = ["home", "brave"]  # cheapest first
"""


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_comments_and_layout_are_kept(ending):
    edits = {ALLOW: ["a.example", "c.example", "d.example"], ("roles", "search"): ["brave", "home"]}
    expected = (
        WRITTEN.replace('    "b.example",  # to go\n', "")
        .replace("the docs\n", 'the docs\n    "d.example",\n')
        .replace('"home", "brave"', '"brave", "home"')
    )
    assert edited_text(WRITTEN.replace("\n", ending), edits) == expected.replace("\n", ending)


def test_a_new_value_does_not_part_a_comment_from_the_next_table():
    text = '[providers.brave]\nkey = "env:A"\n# key = "env:B"\n%s\n# Cheapest first.\n[roles]\n'
    edits = {("providers", "brave", "enabled"): False}
    assert edited_text(text % "", edits) == text % "enabled = false\n"


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ('[providers.a]\nkind = "exa"\n%s[llm]\n', ("providers", "brave", "key")),
        ('[providers.brave]\nkind = "brave"\n%s[llm]\n', ("providers", "brave", "key")),
        ("[server]\nworkers = 1\n%s[roles.orgs.a]\n", ("roles", "search")),
        ('[roles]\nanswer = "a"\n%s[roles.orgs.a]  # theirs\n', ("roles", "search")),
    ],
)
@pytest.mark.parametrize("comment", ["# About it.\n", "\n# About it,\n# at length.\n\n"])
def test_a_comment_stays_above_its_heading(text, keys, comment):
    assert edited_text(text % comment, {keys: "new"}).endswith(comment + text.partition("%s")[2])


def test_a_comment_moves_with_its_item():
    text = '[roles]\nsearch = [  # in turn\n  # ours\n  "a", # free\n  "b",\n  "c" # dear\n]  # the end\n'
    moved = '[roles]\nsearch = [  # in turn\n  # ours\n  "c", # dear\n  "a", # free\n]  # the end\n'
    assert edited_text(text, {("roles", "search"): ["c", "a"]}) == moved


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[policies.other]\n[server]\n[policies.ci]\nmode = 'report'",
        "policies.ci.mode = 'report'\n",
        "policies = { ci = { mode = 'report' } }\n",
        "[policies]\nother = {}\n",
        "[policies.ci]\nallow = 'a.example,b.example'\n",
        "[policies.ci]\nallow = ['x.example',\n'a.example', 'x.example']\n",
    ],
)
def test_any_way_of_writing_a_table_can_be_edited(text):
    expected = tomllib.loads(text)
    expected.setdefault("policies", {}).setdefault("ci", {})["allow"] = ["x.example"]
    assert tomllib.loads(edited_text(text, {ALLOW: ["x.example"]})) == expected


def test_a_change_is_shown_as_a_shell_would_take_it():
    edits = {("providers", "my-home", "enabled"): False, ALLOW: ["*"]}
    assert as_variables(edits) == (
        "EGRESSGATE_PROVIDERS__MY_HOME__ENABLED=false\nEGRESSGATE_POLICIES__CI__ALLOW='[\"*\"]'\n"
    )


def test_the_link_mode_owner_and_byte_order_mark_are_kept(tmp_path):
    real, link = tmp_path / "real.toml", tmp_path / "link.toml"
    real.write_bytes(codecs.BOM_UTF8 + b"a = 1\n")
    real.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(real, 1234, 1234)
    link.symlink_to(real)
    before, file = real.stat(), SettingsFile(link)
    file.replace(file.text.replace("1", "2"))
    after = real.stat()
    assert real.read_bytes() == codecs.BOM_UTF8 + b"a = 2\n"
    assert (after.st_mode, after.st_uid, after.st_gid) == (
        before.st_mode,
        before.st_uid,
        before.st_gid,
    )
    assert link.is_symlink()
    assert sorted(tmp_path.iterdir()) == [link, real]


def test_a_file_that_changed_meanwhile_is_left_alone(tmp_path):
    file = SettingsFile(tmp_path / "new.toml")
    file.path.write_text("# theirs\n")
    with pytest.raises(ChangedMeanwhile):
        file.replace("# ours\n")
    assert file.path.read_text() == "# theirs\n"
