"""The destination-policy engine: may this client reach this destination? It does no I/O."""

from policy.addresses import Address, Range
from policy.decision import Decision, Verdict
from policy.destination import Destination, InvalidDestination, Url
from policy.engine import Policy
from policy.ranges import Scope, classify
from policy.reasons import Reason
from policy.rules import InvalidRule, Rule, parse_rule_list
from policy.surroundings import Surroundings

__all__ = [
    "Address",
    "Decision",
    "Destination",
    "InvalidDestination",
    "InvalidRule",
    "Policy",
    "Range",
    "Reason",
    "Rule",
    "Scope",
    "Surroundings",
    "Url",
    "Verdict",
    "classify",
    "parse_rule_list",
]
