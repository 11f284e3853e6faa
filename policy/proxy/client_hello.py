"""Finding the server name in a TLS ClientHello (RFC 8446 section 4.1.2; RFC 6066). No I/O."""

MAX_HELLO_BYTES = 65_536
HANDSHAKE = 22
_CLIENT_HELLO = 1
_SERVER_NAME = b"\0\0"
_MAX_RECORD_BYTES = 16_384


class NotClientHello(Exception):
    pass


class HelloReader:
    """Reassembles a ClientHello that is split across reads and records."""

    __slots__ = ("_message", "_unread", "done", "server_name")

    def __init__(self) -> None:
        self._unread = bytearray()
        self._message = bytearray()
        self.done = False
        self.server_name: bytes | None = None

    def feed(self, data: bytes) -> None:
        unread, message = self._unread, self._message
        unread += data
        while unread and not self.done:
            if unread[0] != HANDSHAKE or (len(unread) > 1 and unread[1] != 3):
                raise NotClientHello
            if len(unread) < 5:
                return
            length = unread[3] << 8 | unread[4]
            if not 0 < length <= _MAX_RECORD_BYTES:
                raise NotClientHello
            if len(unread) < 5 + length:
                return
            message += unread[5 : 5 + length]
            del unread[: 5 + length]
            if message[0] != _CLIENT_HELLO:
                raise NotClientHello
            if len(message) < 4:
                continue
            end = 4 + int.from_bytes(message[1:4])
            if end > MAX_HELLO_BYTES or len(message) > end:
                raise NotClientHello
            if len(message) == end:
                self.server_name = _server_name(bytes(message))
                self.done = True


def _server_name(hello: bytes) -> bytes | None:
    try:
        at = 4 + 2 + 32  # the message's head, the version and the random
        at += 1 + hello[at]  # session id
        at += 2 + (hello[at] << 8 | hello[at + 1])  # cipher suites
        at += 1 + hello[at]  # compression methods
        if at == len(hello):
            return None
        if at + 2 + (hello[at] << 8 | hello[at + 1]) != len(hello):
            raise NotClientHello
        at += 2
        names = []
        while at < len(hello):
            end = at + 4 + (hello[at + 2] << 8 | hello[at + 3])
            if hello.startswith(_SERVER_NAME, at):
                names.append(hello[at + 4 : end])
            at = end
    except IndexError:
        raise NotClientHello from None
    # With two names, we and the server might each read a different one.
    if at != len(hello) or len(names) > 1:
        raise NotClientHello
    return _only_host_name(names[0]) if names else None


def _only_host_name(extension: bytes) -> bytes:
    name = extension[5:]
    if extension[:5] != (len(name) + 3).to_bytes(2) + b"\0" + len(name).to_bytes(2):
        raise NotClientHello
    return name
