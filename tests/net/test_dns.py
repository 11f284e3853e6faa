"""The real resolver, against a real DNS server."""

import asyncio
import os
import subprocess
import sys

import pytest

from policy.net.dns import DnsResolver
from policy.net.resolver import LookupFailed


@pytest.fixture
async def resolver(dns):
    resolver = DnsResolver([dns.authority], timeout_seconds=0.9)
    yield resolver
    await resolver.close()


async def addresses(resolver, name):
    return {address.text for address in resolver.cached(name) or await resolver.lookup(name)}


async def test_both_families_are_returned(dns, resolver):
    dns.zone["a.test"] = ["127.0.0.2", "::1", "::ffff:7f00:3"]
    assert await addresses(resolver, "a.test") == {"127.0.0.2", "::1", "127.0.0.3"}


async def test_answers_last_for_the_shortest_ttl_on_the_way(dns, resolver):
    dns.zone |= {"alias.test": "a.test", "a.test": ["127.0.0.2"], "b.test": ["127.0.0.3"]}
    dns.ttls["alias.test"] = 1
    for name in ("alias.test", "a.test"):
        assert await addresses(resolver, name) == {"127.0.0.2"}
    assert resolver.cached("alias.test")
    dns.zone |= {"alias.test": "b.test", "a.test": ["127.0.0.9"]}
    await asyncio.sleep(2.1)
    assert await addresses(resolver, "alias.test") == {"127.0.0.3"}
    assert await addresses(resolver, "a.test") == {"127.0.0.2"}


async def test_a_ttl_of_zero_is_not_cached(dns, resolver):
    dns.ttls["a.test"] = 0
    for address in ("127.0.0.2", "127.0.0.3"):
        dns.zone["a.test"] = [address]
        assert await addresses(resolver, "a.test") == {address}


async def test_an_empty_answer_is_not_remembered(dns, resolver):
    dns.ttls["a.test"] = 0
    for answers in (["127.0.0.2"], ["::1"], ["127.0.0.2", "::1"]):
        dns.zone["a.test"] = answers
        assert await addresses(resolver, "a.test") == {*answers}
        await asyncio.sleep(0.2)


async def test_an_empty_answer_is_forgotten_before_the_full_one_expires(dns, resolver):
    dns.ttls["a.test"], dns.zone["a.test"] = 2, ["127.0.0.2"]
    assert await addresses(resolver, "a.test") == {"127.0.0.2"}
    dns.zone["a.test"] = ["::1"]
    await asyncio.sleep(2.1)
    assert await addresses(resolver, "a.test") == {"::1"}


async def test_simultaneous_lookups_share_one_query(dns, resolver):
    dns.zone["a.test"] = ["127.0.0.2"]
    await asyncio.gather(*(addresses(resolver, "a.test") for _ in range(20)))
    assert sorted(dns.queries) == [("a.test", "A"), ("a.test", "AAAA")]


@pytest.mark.parametrize("zone", [{}, {"a.test": []}])
async def test_no_answer_is_an_error(dns, resolver, zone):
    dns.zone |= zone
    with pytest.raises(LookupFailed):
        await resolver.lookup("a.test")


async def test_a_silent_server_meets_a_deadline(dns, resolver):
    dns.silent = True
    with pytest.raises(LookupFailed):
        await asyncio.wait_for(resolver.lookup("a.test"), 5)


@pytest.mark.parametrize("search", [False, True])
async def test_only_the_operators_resolver_uses_search_domains(dns, monkeypatch, tmp_path, search):
    (tmp_path / "aliases").write_text("wiki aliased.test\n")
    monkeypatch.setenv("HOSTALIASES", str(tmp_path / "aliases"))
    monkeypatch.setenv("LOCALDOMAIN", "corp.test")
    dns.zone |= {"wiki": ["127.0.0.2"], "wiki.corp.test": ["127.0.0.3"]}
    resolver = DnsResolver([dns.authority], search=search)
    await resolver.lookup("wiki")
    await resolver.close()
    assert dns.names_asked == {"wiki.corp.test" if search else "wiki"}


def test_lookups_work_whatever_freed_memory_holds(dns):
    dns.zone["a.test"] = ["127.0.0.2"]
    program = f"""
import asyncio
from policy.net.dns import DnsResolver
async def main():
    print(*await DnsResolver([{dns.authority!r}]).lookup("a.test"))
asyncio.run(main())
"""
    scribbling = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=os.environ | scribbling)
    assert printed == b"127.0.0.2\n"
