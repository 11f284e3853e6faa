"""Reads a robots `meta` tag or an `X-Robots-Tag` header."""

import re

_AGENT = re.compile(r"\s*(?!max-|unavailable_after)([\w-]+)\s*:")


def says_noindex(rules: str) -> bool:
    """To every crawler, or to ours. A crawler's name holds for the rules that follow it."""
    is_for_us = True
    for rule in rules.lower().split(","):
        if agent := _AGENT.match(rule):
            is_for_us, rule = agent[1] == "egressgate", rule[agent.end() :]
        if is_for_us and ":" not in rule and {"noindex", "none"} & {*rule.split()}:
            return True
    return False
