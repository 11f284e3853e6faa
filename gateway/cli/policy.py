"""`egressgate policy`: draft a policy, try a new one on the log, and test one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.audit_log import Log, reads_the_log
from gateway.cli.common import AsJson, Client, Config, say, say_json, say_table, wants_json, warn
from gateway.errors import Failure, SettingsError

if TYPE_CHECKING:
    from gateway.audit.source import Source
    from gateway.policy_tools.replay import Change, Replay

app = typer.Typer(no_args_is_help=True, help="Draft a policy, and see what a change would do.")

_HEADINGS = ("CLIENT", "DESTINATION", "WAS", "BECOMES", "WHY", "REQUESTS", "LAST")


@app.command()
@reads_the_log("client", "org", "since", "until")
def learn(log: Log, as_json: AsJson = False) -> None:
    """Draft the narrowest policy that allows what was let through.

    Run the client under mode = "report" first. Read the draft before you use it: it allows
    whatever the client reached, wisely or not.
    """
    from gateway.policy_tools.learn import as_toml, learn

    if not (rules := log.read(lambda source: learn(source.database, log.filters))):
        raise Failure(
            'no such request was let through; run the client under mode = "report", then try again'
        )
    if as_json:
        for rule in rules:
            say_json(rule._asdict())
    else:
        say(as_toml(rules, log.settings.policies))


@app.command()
@reads_the_log("client", "org", "host", "since", "until")
def replay(
    log: Log,
    new: Annotated[Path, typer.Argument(metavar="NEW.toml", help="The settings to try.")],
    as_json: AsJson = False,
) -> None:
    """Show which recorded verdicts other settings would change."""
    from gateway.accounts.keys import KeyStore
    from gateway.policy_tools.replay import replay
    from gateway.settings.load import load_proposal

    settings = load_proposal(new, log.settings)

    async def job(source: Source) -> Replay:
        grants = [key.grant for key in await KeyStore(source.database).active()]
        return await replay(source.database, log.filters, settings, grants)

    changes, judged, unjudged = log.read(job)
    if wants_json(as_json):
        for change in changes:
            say_json(change._asdict())
    elif changes:
        say_table(_HEADINGS, map(_row, changes))
    changed = sum(change.requests for change in changes)
    refused = sum(change.requests for change in changes if change.after == "deny")
    warn(f"{changed} of {judged} requests would change verdict; {refused} would now be refused")
    if unjudged:
        warn(f"not judged, since {new} has no policy for them: {', '.join(unjudged)}")


@app.command("test")
def check_expectations(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Lines of `allow URL` or `deny URL [CLIENT]`.")
    ],
    client: Client = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Check a file of expected verdicts, without connecting to anything. Exits 1 if one fails."""
    from gateway.cli.check import client_policies
    from gateway.policy_tools.expectations import read_expectations
    from gateway.settings import load_settings

    expectations, policy_of = read_expectations(file), client_policies(load_settings(config))
    failures = 0
    for each in expectations:
        place, name = f"{file}:{each.line}", each.client or client
        try:
            decision = each.decide(policy_of(name))
        except SettingsError as error:
            problem = str(error).removeprefix("--client: ")
            raise SettingsError(f"{place}: {problem}") from None
        failures += not (met := each.is_met_by(decision))
        if as_json:
            outcome = {
                "verdict": decision.verdict,
                "reason": decision.reason,
                "rule": decision.rule,
            }
            say_json(each._asdict() | {"client": name, "ok": met} | outcome)
        elif not met:
            why = f'rule "{decision.rule}"' if decision.rule else decision.reason
            got = f"expected {each.expected}, got {decision.verdict} ({why})"
            say(f"{place}: {each.target}: {got}" + f"; {decision.remedy}" * bool(decision.remedy))
    if not as_json:
        total = len(expectations)
        say(f"FAILED: {failures} of {total}." if failures else f"OK: {total} as expected.")
    raise typer.Exit(int(bool(failures)))


def _row(change: Change) -> tuple[object, ...]:
    from policy import Destination

    why = f"rule {change.rule}" if change.after == "allow" else change.reason
    why += ", if its addresses pass" * change.depends_on_dns
    where = Destination(change.host, change.port)
    return change.client, where, change.before, change.after, why, change.requests, change.last_time
