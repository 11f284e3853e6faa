"""How an operator names a DNS server or an upstream proxy."""

from policy import Destination, InvalidDestination, Url


def parse_dns_server(text: str) -> str:
    bare_ipv6 = text.count(":") > 1 and "[" not in text
    server = Destination.parse(f"[{text}]" if bare_ipv6 else text, 53)
    if server.address is None:
        raise ValueError("a DNS server is given by its address, with or without :PORT")
    return str(server)


def parse_upstream_url(text: str) -> Url:
    try:
        url = Url.parse(text if "://" in text else f"http://{text}")
    except InvalidDestination:
        url = None
    if url is None or url.scheme != "http" or url.target != "/":
        raise ValueError(
            "write it as http://[USER:PASSWORD@]HOST:PORT, with the password percent-encoded"
        )
    return url
