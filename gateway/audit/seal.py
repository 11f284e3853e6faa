"""The keyed hash that chains one JSON line to the one before it.

A line is its body, then `,"mac":"<32 hex digits>"}`. The hash is BLAKE2b-128 over the previous
line's hex digits followed by this line's body, exactly as the bytes stand in the file. The first
line has the chain's name in place of those digits, so that no chain can stand in for another.
"""

import hashlib

FORMAT_VERSION = 1

_BEFORE_MAC, _AFTER_MAC = b',"mac":"', b'"}\n'
_MAC_START = -32 - len(_AFTER_MAC)
_BODY_END = _MAC_START - len(_BEFORE_MAC)


class Sealer:
    def __init__(self, secret: bytes) -> None:
        self._keyed = hashlib.blake2b(key=hashlib.sha256(secret).digest(), digest_size=16)
        self.key_id = self.mac(b"", b"key id")[:8].decode()

    def seal(self, previous: bytes, body: bytes) -> tuple[bytes, bytes]:
        """From a JSON object without its closing brace, the whole line and its hash."""
        hasher = self._keyed.copy()
        hasher.update(previous + body)
        mac = hasher.hexdigest().encode()
        return b"".join((body, _BEFORE_MAC, mac, _AFTER_MAC)), mac

    def mac(self, previous: bytes, body: bytes) -> bytes:
        return self.seal(previous, body)[1]

    def follows(self, previous: bytes, line: bytes) -> bool:
        return self.seal(previous, line[:_BODY_END])[0] == line


def mac_in(line: bytes) -> bytes:
    return line[_MAC_START : -len(_AFTER_MAC)]
