"""The verdict on a URL that was only asked about, as JSON."""

from policy import Decision


def verdict_facts(url: str, decision: Decision) -> dict[str, object]:
    return {
        "url": url,
        "verdict": "allow" if decision.passes else "deny",
        "reason": decision.reason,
        "rule": decision.rule,
        "setting": decision.setting,
        "remedy": decision.remedy,
        "would_deny": decision.verdict == "would_deny",
        "depends_on_dns": decision.provisional,
    }
