"""The two ways an attempt ends badly: we said no, or the far side let us down."""

from policy import Decision, Destination, Reason
from policy.reasons import LIMITS


class EgressError(Exception):
    """The message is safe to show a client: it holds no header and no resolved address."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Refused(EgressError):
    def __init__(self, decision: Decision, destination: Destination | None = None) -> None:
        reason = decision.reason
        message = f"egressgate refused {destination or 'the request'}: {reason.sentence}"
        if decision.setting:
            message += (
                ". This is deliberate, and trying again will not help. "
                f"An operator can allow it: {decision.remedy}."
            )
        elif reason in _ABSOLUTE:
            message += ". This is deliberate, and no setting allows it."
        else:
            message += f" ({decision.remedy})." if decision.remedy else "."
        super().__init__(reason, message)
        self.decision = decision

    @property
    def is_limit(self) -> bool:
        return self.reason in LIMITS


class Unreachable(EgressError):
    def __init__(self, reason: Reason, destination: Destination, detail: str | None = None) -> None:
        cause = f"{reason.sentence} ({detail})" if detail else reason.sentence
        super().__init__(reason, f"egressgate could not complete a call to {destination}: {cause}.")


_ABSOLUTE = frozenset(
    {
        Reason.METADATA,
        Reason.LINK_LOCAL,
        Reason.RESERVED_ADDRESS,
        Reason.OWN_ENDPOINT,
        Reason.NAME_MISMATCH,
    }
)
