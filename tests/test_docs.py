"""The manual agrees with the product."""

import re
import sys
import tomllib
from pathlib import Path

import pytest

from gateway.exa import requests
from gateway.settings import Settings, model, services
from gateway.settings.policies import build_policies, own_listeners
from policy import Reason
from tests.rig.sealed import OTHER_PUBLIC
from tests.rig.servers import reply

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
SECTIONS = {
    name: field.annotation
    for name, field in Settings.model_fields.items()
    if name not in ("policies", "clients", "providers")
} | {
    "policies.NAME": model.PolicySettings,
    "clients.NAME": model.ClientSettings,
    "providers.NAME": services.ProviderSettings,
    "limits.client": model.ClientLimits,
}
RUN_EXAMPLES = """
import ast, asyncio, sys
for example in sys.argv[1:]:
    if waiting := eval(compile(example, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), {}):
        asyncio.run(waiting)
"""


def blocks(language):
    pattern = rf"```{language}\n(.*?)```"
    return [block for page in PAGES.values() for block in re.findall(pattern, page, re.DOTALL)]


@pytest.mark.parametrize(("name", "section"), SECTIONS.items())
def test_every_setting_is_listed_with_its_default(name, section):
    text = PAGES["settings.md"].partition(f"\n## {name}\n")[2].partition("\n## ")[0]
    listed = dict(re.findall(r"^\| `(\w+)` \| (.*?) \|", text, re.MULTILINE))
    assert listed.keys() == section.model_fields.keys() - {"client"}
    for key, shown in listed.items():
        field = section.model_fields[key]
        if not shown.startswith("`") or key == "limits":
            assert field.default is None or field.default_factory or field.is_required()
            continue
        value = tomllib.loads(f"value = {shown.strip('`')}")["value"]
        required = {"key": "env:KEY"} if section is model.ClientSettings else {}
        if section is services.ProviderSettings:
            required = {"kind": services.ONLY_FOR.get(key, "exa")}
        assert getattr(section(**required, **{key: value}), key) == field.default


@pytest.mark.parametrize(
    "page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda page: page.name
)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    assert [name for name in PAGES if f"(docs/{name})" not in PAGES["README.md"]] == ["README.md"]


def test_the_limits_give_the_defaults_of_their_settings():
    units = {"MiB": 2**20, "GiB": 2**30}
    row = r"\| ([\d,]+) ?(\w*)[^|]*\|[^|]*\| \[`([\w.]+)\.(\w+)`\]"
    rows = re.findall(row, PAGES["limits.md"])
    assert rows
    for number, unit, section, key in rows:
        shown = int(number.replace(",", "")) * units.get(unit, 1)
        assert shown == SECTIONS[section].model_fields[key].default, f"{section}.{key}"


def test_every_reason_is_explained():
    assert [reason for reason in Reason if f"`{reason}`" not in PAGES["proxy.md"]] == []


@pytest.mark.parametrize("block", blocks("toml"), ids=lambda block: block[:20])
def test_the_settings_examples_load(block, tmp_path):
    (tmp_path / "blocklist.txt").touch()
    table = {"policies": {"default": {}}} | tomllib.loads(block)
    settings = Settings.model_validate(table, context={"folder": tmp_path})
    assert "default" in build_policies(settings, own_listeners(settings))


def test_the_library_examples_run(sealed, authority):
    for name in ("example.com", "api.example.com"):
        sealed.names.zone[name] = [OTHER_PUBLIC]
    tls = authority.server_context("example.com", "api.example.com")
    site = sealed.site(OTHER_PUBLIC, 443, tls=tls)
    site.pages["/notes"] = lambda request, _: reply(request.body, 201)
    examples = re.findall(r"```python\n(.*?)```", PAGES["library.md"], re.DOTALL)
    done = sealed.gateway.program(
        sys.executable, "-c", RUN_EXAMPLES, *examples, env={"SSL_CERT_FILE": str(authority.path)}
    )
    assert (done.stdout, done.stderr) == ("201 {'text': 'Hello'}\ndeny_rule ads.example.com\n", "")
    assert [request.target for request in site.requests] == ["/", "/notes"]


def test_every_field_of_exas_requests_is_in_the_table():
    models = [
        each
        for each in vars(requests).values()
        if isinstance(each, type) and issubclass(each, requests.ExaModel)
    ]
    fields = {field.alias for each in models for field in each.model_fields.values()}
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", PAGES["api.md"]))))
    assert fields - named == set()
