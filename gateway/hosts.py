"""Hosts as people type them into a filter."""


def hosts_named(text: str) -> tuple[str, ...]:
    """Spelled as records spell them. One that starts with a dot stands for the hosts below it."""
    from policy import Address, Range, Rule  # too slow a start for `--help`

    _, hosts, port = Rule.parse(text)
    if isinstance(hosts, Range):
        hosts = (Address.from_value(hosts.first).text,) if hosts.prefix == 128 else ("*",)
    if port or hosts == ("*",):
        raise ValueError("give one name or address, with no port")
    return hosts
