"""Policies: what each says, what it would say of a URL, and changes to its lists."""

from typing import Annotated

from pydantic import AfterValidator

from gateway.accounts.roster import Grant
from gateway.api.calls import Call
from gateway.audit.filters import Filters
from gateway.console.audit import Text, When
from gateway.console.editor import EDITOR, apply
from gateway.console.routes import Form, Reply, body_of
from gateway.exa.errors import ApiError
from gateway.policy_tools.replay import Change, replay
from gateway.settings.edit import Edits
from gateway.settings.model import PolicySettings
from gateway.times import stamp
from gateway.verdicts import verdict_facts

_LISTS = ("allow", "deny", "allow_private")
_MAX_CHANGES = 500

Rules = Annotated[list[str], AfterValidator(lambda rules: [*dict.fromkeys(map(str.strip, rules))])]


class Question(Form):
    url: Text


class Lists(Form):
    allow: Rules | None = None
    deny: Rules | None = None
    allow_private: Rules | None = None
    version: str | None = None


class Trial(Lists):
    since: When | None = None


async def show(call: Call) -> Reply:
    settings = call.core.settings
    holders = {grant.name: grant.policy for grant in await _stored_grants(call)}
    holders |= {name: client.policy for name, client in settings.clients.items()}
    return {
        "file": await call.request.app[EDITOR].describe(settings),
        "policies": [
            {"name": name, "clients": sorted(each for each in holders if holders[each] == name)}
            | _as_written(written)
            for name, written in settings.policies.items()
        ],
    }


async def check(call: Call) -> Reply:
    url = (await body_of(call, Question)).url.strip()
    policy = call.core.roster.policies[_policy_name(call)]
    return verdict_facts(url, policy.check(url if "://" in url else f"https://{url}"))


async def preview(call: Call) -> Reply:
    """What the edit itself would change: not what differs already, after an earlier one."""
    form, core, stored = await body_of(call, Trial), call.core, await _stored_grants(call)
    draft = await call.request.app[EDITOR].draft(_edits(call, form), form.version)
    filters = Filters(since=form.since, until=stamp())
    then = await replay(core.database, filters, draft.settings, stored)
    now = await replay(core.database, filters, core.settings, stored)
    changes = _differences(now.changes, then.changes)
    return {
        "judged": then.judged,
        "newly_refused": sum(each.requests for each in changes if each.after == "deny"),
        "newly_allowed": sum(each.requests for each in changes if each.after == "allow"),
        "changes": [each._asdict() for each in changes[:_MAX_CHANGES]],
        "left_out": len(changes[_MAX_CHANGES:]),
    }


def _differences(now: list[Change], then: list[Change]) -> list[Change]:
    """Both are replays of the same records, so each lists where it departs from the log."""
    present, edited = ({each[:4]: each for each in changes} for changes in (now, then))
    found = [
        each._replace(before=present[key].after) if key in present else each
        for key, each in edited.items()
    ]
    # The edit brings these back to their recorded verdicts, for which a replay gives no reason.
    found += [
        each._replace(before=each.after, after=each.before, reason="", rule=None)
        for key, each in present.items()
        if key not in edited
    ]
    changed = (each for each in found if each.before != each.after)
    return sorted(changed, key=lambda each: (each.after != "deny", -each.requests))


async def save(call: Call) -> Reply:
    form = await body_of(call, Lists)
    return await apply(call, _edits(call, form), form.version)


def _edits(call: Call, form: Lists) -> Edits:
    name, lists = _policy_name(call), {key: getattr(form, key) for key in _LISTS}
    edits: Edits = {
        ("policies", name, key): rules for key, rules in lists.items() if rules is not None
    }
    if not edits:
        raise ApiError(400, "INVALID_REQUEST", f"Give one or more of {', '.join(_LISTS)}.")
    return edits


def _policy_name(call: Call) -> str:
    if (name := call.request.match_info["name"]) not in call.core.settings.policies:
        raise ApiError(404, "NOT_FOUND", "There is no such policy in the settings.")
    return name


async def _stored_grants(call: Call) -> list[Grant]:
    return [key.grant for key in await call.core.keys.active()]


def _as_written(policy: PolicySettings) -> Reply:
    return {
        **{key: [rule.text for rule in getattr(policy, key)] for key in _LISTS},
        **{f"{key}_files": [*map(str, getattr(policy, f"{key}_files"))] for key in _LISTS},
        "mode": policy.mode,
        "ports": policy.ports,
        "allow_private_networks": policy.allow_private_networks,
    }
