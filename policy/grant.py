"""The policies behind an operator's own endpoint: that one origin, and where its files are."""

from collections.abc import Sequence
from typing import Literal

from policy.addresses import Address, Range
from policy.decision import Decision
from policy.destination import Destination
from policy.engine import PLAIN_SURROUNDINGS, Policy
from policy.ranges import Scope, classify
from policy.reasons import Reason
from policy.surroundings import Surroundings

Reach = Literal["loopback", "private", "anywhere"]

_LOOPBACK = (Range.parse("127.0.0.0/8"), Range.parse("::1"))


def is_within(reach: Reach, address: Address) -> bool:
    if reach == "loopback":
        return any(span.covers(address) for span in _LOOPBACK)
    return reach == "anywhere" or classify(address) is Scope.PRIVATE


class EndpointGrant(Policy):
    """`reach` is how far what is sent may travel. What is never reachable stays so."""

    is_for_an_endpoint = True

    def __init__(
        self,
        name: str,
        endpoint: Destination,
        *,
        reach: Reach = "anywhere",
        remedy: str | None = None,
        surroundings: Surroundings = PLAIN_SURROUNDINGS,
    ) -> None:
        # `allow` is matched against where packets end up, which NAT64 changes.
        carried = endpoint.address and surroundings.unwrap(endpoint.address)
        public = [carried] if carried and classify(carried) is Scope.PUBLIC else []
        super().__init__(
            name,
            allow=[str(Destination(each.text, endpoint.port)) for each in public],
            allow_private=[str(endpoint)],
            surroundings=surroundings,
        )
        self._reach: Reach = reach
        self._too_far = Decision.refusal(Reason.TOO_FAR, remedy=remedy)
        self.stays_near = reach != "anywhere"

    def decide(
        self, destination: Destination, answers: Sequence[Address] | None = None
    ) -> Decision:
        decision = super().decide(destination, answers)
        if decision.passes and not all(is_within(self._reach, each) for each in decision.addresses):
            return self._too_far._replace(addresses=decision.addresses)
        return decision


class OnwardGrant(Policy):
    """Where an endpoint may send a download on to: any public host, if it is over https."""

    def __init__(self, name: str, *, https: bool, surroundings: Surroundings) -> None:
        super().__init__(name, allow=["*"] if https else (), ports="any", surroundings=surroundings)

    def decide(
        self, destination: Destination, answers: Sequence[Address] | None = None
    ) -> Decision:
        decision = super().decide(destination, answers)
        if decision.reason in (Reason.HOST_NOT_ALLOWED, Reason.PRIVATE_ADDRESS):
            # The usual remedy is to add a rule, but a grant has none that an operator can edit.
            remedy = "a download is followed only to a public https host"
            return decision._replace(setting=None, remedy=remedy)
        return decision
