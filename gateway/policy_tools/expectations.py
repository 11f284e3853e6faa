"""Files of expected verdicts: `allow URL`, `deny URL CLIENT`, one to a line."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gateway.errors import SettingsError
from policy import Decision, Destination, InvalidDestination, Policy, Reason, Verdict

_COMMENT = re.compile(r"(?:^|\s)#.*")
_VERDICTS = frozenset(Verdict)
_EXPECTABLE = _VERDICTS | frozenset(Reason)


class Expectation(NamedTuple):
    line: int
    expected: str
    """A verdict, or the code of a reason."""
    target: str
    """A URL, or a host with or without a port."""
    client: str | None

    def decide(self, policy: Policy) -> Decision:
        if "://" in self.target:
            return policy.check(self.target)
        try:
            return policy.decide(Destination.parse(self.target, default_port=443))
        except InvalidDestination as error:
            return error.decision

    def is_met_by(self, decision: Decision) -> bool:
        if decision.reason is Reason.INVALID_URL:  # a typing slip must not pass for `deny`
            return self.expected == decision.reason
        return self.expected in (decision.verdict, decision.reason)


def read_expectations(path: Path) -> list[Expectation]:
    """Raises `SettingsError`, which names the line."""
    try:
        data = path.read_bytes()
        # Windows PowerShell's `>` writes UTF-16.
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text") from None
    if not (found := list(_parse(text, path))):
        raise SettingsError(f"{path} expects nothing; write lines such as: allow example.com")
    return found


def _parse(text: str, path: Path) -> Iterator[Expectation]:
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if not (words := _COMMENT.sub("", line).split()):
            continue
        if len(words) not in (2, 3):
            raise SettingsError(f"{path}:{number}: write VERDICT URL, or VERDICT URL CLIENT")
        if (expected := words[0].lower()) not in _EXPECTABLE:
            raise SettingsError(
                f"{path}:{number}: {words[0][:40]!a} is not allow, deny, would_deny or a reason"
            )
        yield Expectation(number, expected, words[1], words[2] if words[2:] else None)
