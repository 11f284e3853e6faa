"""The answer to "may this client reach this destination?"."""

from enum import StrEnum
from typing import NamedTuple

from policy.addresses import Address
from policy.reasons import Reason


class Verdict(StrEnum):
    ALLOW = "allow"
    DENY = "deny"
    WOULD_DENY = "would_deny"


class Decision(NamedTuple):
    verdict: Verdict
    reason: Reason
    rule: str | None = None
    addresses: tuple[Address, ...] = ()
    """What was judged, and so all that may be dialled."""
    provisional: bool = False
    """Only the name was judged: look it up, and decide again with the answers."""
    unpinned: bool = False
    """Something else resolves the name, so its real addresses were not judged."""
    setting: str | None = None
    """The setting that would change a refusal, if any can."""
    remedy: str | None = None
    """What to do, in words. It never holds a resolved address, so a client may see it."""

    @property
    def passes(self) -> bool:
        return self.verdict is not Verdict.DENY

    @staticmethod
    def refusal(
        reason: Reason, *, setting: str | None = None, remedy: str | None = None
    ) -> Decision:
        return Decision(Verdict.DENY, reason, setting=setting, remedy=remedy)
