"""Checks each provider, engine and model, with one real call."""

from collections.abc import Iterator

from gateway.accounts.roster import LOCAL
from gateway.core import Core
from gateway.doctor.findings import Finding
from gateway.providers.faults import Fault
from gateway.search.catalog import STORED
from gateway.search.inquiry import Inquiry
from gateway.search.status import Standing, standings, tried
from gateway.tasks import side_by_side
from policy import Policy
from policy.net.identity import Caller, Identity, new_request_id

_FIXES = {
    Fault.BAD_KEY: "Put a valid key where providers.{}.key points.",
    Fault.QUOTA: "Add credit to the account behind providers.{}.",
    Fault.RATE_LIMITED: "Wait, or raise the limit of the account behind providers.{}.",
    Fault.TIMEOUT: "Check that it is running, or raise providers.{}.timeout_seconds.",
    Fault.UNAVAILABLE: "Check that it is running, and providers.{}.endpoint.",
    Fault.MALFORMED: "Check that providers.{}.endpoint is a service of this kind.",
    Fault.REJECTED: "Check the settings of providers.{}, and the names of its models.",
}
_ENGINE_FIX = "See SearXNG's /stats page, or take it out of providers.{}.engines."


async def check_services(core: Core) -> list[Finding]:
    inquiry = Inquiry(core.desk, Caller(Identity(LOCAL, Policy()), new_request_id(), "cli"))
    found = await side_by_side(tried(inquiry, each) for each in await standings(core.desk))
    findings = [finding for standing in found for finding in _findings(core, standing)]
    if not any("search" in each.roles and each.status != "off" for each in found):
        fix = "Run `egressgate crawl URL`, or list a provider in roles.search."
        findings.append(Finding("search", "note", "nothing can serve it", fix))
    if not core.settings.llm.provider:
        findings.append(
            Finding("llm", "note", "none, so no answers or summaries", "See docs/models.md.")
        )
    return findings


def _findings(core: Core, standing: Standing) -> Iterator[Finding]:
    name, detail = standing.name, standing.detail or "ready"
    check = f"provider {name}"
    if standing.status == "needs key":
        yield Finding(
            check,
            "fail",
            detail,
            f'Set it, or run `egressgate secrets set {name}` and write key = "secret:{name}".',
        )
    elif standing.fault:
        yield Finding(check, "fail", detail, _FIXES[standing.fault].format(name))
    elif standing.status == "ready":
        yield Finding(check, "ok", detail)
    elif name != STORED:
        yield Finding(check, "note", detail)
    if standing.kind == "searxng" and standing.status == "ready":
        for engine in core.settings.providers[name].engines:
            check, fix = f"engine {engine}", _ENGINE_FIX.format(name)
            if engine in standing.failed_engines:
                yield Finding(check, "fail", f"it failed in {name}", fix)
            elif engine in standing.silent_engines:
                yield Finding(check, "fail", f"it gave {name} no result", fix)
            else:
                yield Finding(check, "ok", f"it answers in {name}")
